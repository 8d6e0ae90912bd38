# A scheduler, workers and a job. Whoever reaches a scheduler can run code on it, and the host's
# users can reach containers, so they require mutual TLS. docs/deployment.md makes the key.
name: daskcluster

x-container: &container
  image: daskcluster:local
  pull_policy: never
  user: ${RUN_AS:-10001:10001}
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-with-data: &with-data
  <<: *container
  env_file:
    - path: storage.env # AWS_* variables, for a job that names s3:// URLs.
      required: false
  volumes:
    - ${DATA:?Set DATA to the absolute path of the input folder}:/data:ro
    - ${RESULTS:?Set RESULTS to the absolute path of a folder that RUN_AS may write}:/results
    - &tls ${TLS_DIRECTORY:?Set TLS_DIRECTORY to the absolute path that holds tls.crt and tls.key}:/etc/dask-tls:ro
    - /tmp

services:
  scheduler:
    <<: *container
    command: >-
      dask scheduler --host scheduler --port 8786 --protocol tls
      --tls-ca-file /etc/dask-tls/tls.crt --tls-cert /etc/dask-tls/tls.crt --tls-key /etc/dask-tls/tls.key
      --preload daskcluster.engine.tls
      --no-dashboard --dashboard-address 127.0.0.1:0
    volumes: [*tls, /tmp]

  worker:
    <<: *with-data
    command: >-
      dask worker tls://scheduler:8786 --interface eth0 --nthreads 1 --memory-limit 3.5GiB
      --tls-ca-file /etc/dask-tls/tls.crt --tls-cert /etc/dask-tls/tls.crt --tls-key /etc/dask-tls/tls.key
      --preload daskcluster.engine.tls --preload-nanny daskcluster.engine.tls
      --no-dashboard --dashboard-address 127.0.0.1:0
    mem_limit: 4g
    restart: on-failure
    depends_on: [scheduler]
    deploy:
      replicas: 2

  job:
    <<: *with-data
    command: daskcluster run /opt/daskcluster/jobs/nightly-corpus.toml
    environment:
      DASK_SCHEDULER_ADDRESS: tls://scheduler:8786
      DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /etc/dask-tls/tls.crt
      DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /etc/dask-tls/tls.crt
      DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /etc/dask-tls/tls.key
      DATA: /data
      RESULTS: /results
    stop_grace_period: 30s
    profiles: [job]
