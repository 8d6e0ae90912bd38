# In addition to mutual TLS: only the job's own pods may reach its scheduler and workers.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: topics
spec:
  podSelector:
    matchLabels: { dask.org/cluster-name: topics }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { dask.org/cluster-name: topics }
