# Replaces the DaskJob each night, and fails if it does.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: topics-nightly
spec:
  schedule: "15 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          serviceAccountName: topics-nightly
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            seccompProfile: { type: RuntimeDefault }
          initContainers:
            - name: remove-last-night
              image: &kubectl registry.k8s.io/kubectl:v1.37.0
              args: [delete, daskjob/topics, --ignore-not-found, --cascade=foreground]
              securityContext: &restricted
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL] }
            - name: start
              image: *kubectl
              args: [create, --filename=/manifest/daskjob.yaml]
              securityContext: *restricted
              volumeMounts:
                - { name: manifest, mountPath: /manifest }
            - name: wait
              image: *kubectl
              args: [wait, daskjob/topics, "--for=jsonpath={.status.endTime}", --timeout=20h]
              securityContext: *restricted
          containers:
            - name: require-success
              image: *kubectl
              args:
                - wait
                - daskjob/topics
                - --for=jsonpath={.status.jobStatus}=Successful
                - --timeout=10s
              securityContext: *restricted
          volumes:
            - name: manifest
              configMap: { name: topics-daskjob }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: topics-nightly
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: topics-nightly
rules:
  - apiGroups: [kubernetes.dask.org]
    resources: [daskjobs]
    verbs: [create, delete, get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: topics-nightly
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: topics-nightly
subjects:
  - kind: ServiceAccount
    name: topics-nightly
