# One job on a cluster of its own, which the Dask operator starts and then removes.
# Set the image, DATA and RESULTS. The pods use mutual TLS, with the secret daskcluster-tls.
# Their arguments name the scheduler, because the operator's DASK_SCHEDULER_ADDRESS is tcp://.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: topics
spec:
  job:
    spec:
      restartPolicy: Never # The default would retry bad input for ever.
      automountServiceAccountToken: false
      containers:
        - name: job
          image: &image registry.example.com/daskcluster:0.1.0
          args:
            - daskcluster
            - run
            - /opt/daskcluster/jobs/nightly-corpus.toml
            - --scheduler=tls://topics-scheduler:8786
            - --log-format=json
          env:
            - { name: DATA, value: "s3://your-bucket/data" }
            - { name: RESULTS, value: "s3://your-bucket/results" }
            - { name: DASK_DISTRIBUTED__COMM__TLS__CA_FILE, value: /etc/dask-tls/tls.crt }
            - { name: DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT, value: /etc/dask-tls/tls.crt }
            - { name: DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY, value: /etc/dask-tls/tls.key }
            # The other pods may have to wait for a node and pull the image.
            - { name: DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT, value: 10m }
            - { name: DASK_DASKCLUSTER__WORKER_TIMEOUT, value: 15m }
          envFrom: &credentials
            - secretRef: { name: daskcluster-storage }
          resources: &small
            requests: { cpu: "1", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext: &restricted
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts: &mounts
            - { name: scratch, mountPath: /tmp }
            - { name: tls, mountPath: /etc/dask-tls, readOnly: true }
      volumes: &volumes
        - { name: scratch, emptyDir: {} }
        - { name: tls, secret: { secretName: daskcluster-tls } }
  cluster:
    spec:
      worker:
        replicas: 4
        spec:
          automountServiceAccountToken: false
          containers:
            - name: worker
              image: *image
              args:
                - dask
                - worker
                - tls://topics-scheduler:8786
                - --name=$(DASK_WORKER_NAME)
                - --host=$(POD_IP)
                - --nthreads=2
                - --memory-limit=7GiB
                - --tls-ca-file=/etc/dask-tls/tls.crt
                - --tls-cert=/etc/dask-tls/tls.crt
                - --tls-key=/etc/dask-tls/tls.key
                - --preload=daskcluster.engine.tls
                - --preload-nanny=daskcluster.engine.tls
                - --no-dashboard
                - --dashboard-address=127.0.0.1:0
              env:
                - &pod-ip
                  name: POD_IP
                  valueFrom: { fieldRef: { fieldPath: status.podIP } }
              envFrom: *credentials
              resources:
                requests: { cpu: "2", memory: 8Gi }
                limits: { memory: 8Gi }
              securityContext: *restricted
              volumeMounts: *mounts
          volumes: *volumes
      scheduler:
        spec:
          automountServiceAccountToken: false
          containers:
            - name: scheduler
              image: *image
              args:
                - dask
                - scheduler
                - --host=$(POD_IP)
                - --port=8786
                - --protocol=tls
                - --tls-ca-file=/etc/dask-tls/tls.crt
                - --tls-cert=/etc/dask-tls/tls.crt
                - --tls-key=/etc/dask-tls/tls.key
                - --preload=daskcluster.engine.tls
                - --no-dashboard
                - --dashboard-address=$(POD_IP):8787
              env:
                - *pod-ip
                # HTTP has no authentication, and the other routes show logs and tasks.
                - name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES
                  value: '["distributed.http.health"]'
              ports:
                - { name: tcp-comm, containerPort: 8786, protocol: TCP }
                - { name: http-dashboard, containerPort: 8787, protocol: TCP }
              readinessProbe:
                httpGet: { port: http-dashboard, path: /health }
                periodSeconds: 5
                failureThreshold: 24
              resources: *small
              securityContext: *restricted
              volumeMounts: *mounts
          volumes: *volumes
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: topics
            dask.org/component: scheduler
          ports:
            - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
            - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
