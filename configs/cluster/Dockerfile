# One image for Ray's head and workers, the sweep and the dashboard. Build it from the root of the checkout:
#   docker build -f configs/cluster/Dockerfile -t torchscrub .
# CUDA comes with each torch build, and the driver from the host, so the image has neither.
FROM python:3.11-slim-bookworm

# g++ is for Inductor, git for patches and fixing pull requests, wget for KubeRay's health checks.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap g++ git wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /src/
COPY store /src/store
COPY minimize /src/minimize
COPY pipeline /src/pipeline
COPY dashboard /src/dashboard
COPY configs /src/configs
COPY examples /src/examples
RUN pip install --no-cache-dir /src "ray[default]" && rm -rf /src

# bubblewrap needs no privilege, and the limit on processes does not hold for root.
RUN useradd --create-home --uid 1000 scrub && install -d -o scrub /envs /store
USER 1000
WORKDIR /home/scrub

# torchscrub turns off Ray's search for the machine's address, which a cluster of several machines needs.
ENV TORCHSCRUB_HOME=/envs RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1
CMD ["torchscrub", "doctor"]
