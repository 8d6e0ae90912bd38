apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - network-policy.yaml
  - nightly.yaml
configMapGenerator:
  - name: topics-daskjob
    files: [daskjob.yaml]
