"""The job's settings and the one flow: read, make features, cluster, describe, publish."""
