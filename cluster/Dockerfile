# The image of every node. From the repository's root: docker build -f cluster/Dockerfile -t REGISTRY/attrirank .
# A job brings attrirank's own code, so build again only when its dependencies change.
FROM python:3.14-slim-trixie

# Triton compiles with gcc; KubeRay probes with wget; Ray's launcher copies with rsync.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 ray

WORKDIR /opt/attrirank
COPY .python-version pyproject.toml README.md LICENSE install cli.py ./
COPY lib lib
COPY rayjobs rayjobs
RUN PIP_NO_CACHE_DIR=1 CHECK_GPU=no ./install --gpu \
    && .venv/bin/pip install --no-cache-dir "boto3==1.*" \
    && echo "PATH=/opt/attrirank/.venv/bin:\$PATH" > /etc/profile.d/attrirank.sh

ENV PATH=/opt/attrirank/.venv/bin:$PATH \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    VLLM_NO_USAGE_STATS=1
USER 1000
WORKDIR /home/ray
