# From the top of a checkout: docker build -f deploy/Dockerfile -t daskcluster:local .
FROM python:3.15-slim

COPY pyproject.toml README.md /opt/daskcluster/source/
COPY daskcluster /opt/daskcluster/source/daskcluster
RUN pip install --no-cache-dir "/opt/daskcluster/source[s3]" && rm -r /opt/daskcluster/source

COPY deploy/compile_kernels.py deploy/entrypoint.sh /opt/daskcluster/
RUN NUMBA_CACHE_DIR=/opt/daskcluster/kernels python /opt/daskcluster/compile_kernels.py

COPY jobs /opt/daskcluster/jobs

USER 10001:10001
ENV HOME=/tmp
# As for local workers: with Dask's own values, workers spend much of their time on page faults.
ENV MALLOC_MMAP_THRESHOLD_=4194304 MALLOC_TRIM_THRESHOLD_=33554432 GLIBC_TUNABLES=glibc.malloc.hugetlb=1
WORKDIR /tmp
ENTRYPOINT ["sh", "/opt/daskcluster/entrypoint.sh"]
CMD ["daskcluster", "--help"]
