"""K-Means, seeding, hierarchy, choosing k and matching ids across runs."""
