# One image for Ray's head and workers, the sweep and the dashboard. Build it from the root of the checkout:
#   docker build -f configs/cluster/Dockerfile -t torchscrub .
# CUDA comes with each torch build, and the driver from the host, so the image has neither.
FROM python:3.11-slim-bookworm

# g++ is for Inductor and Triton, and git for the clone. wget is for KubeRay's health checks, and rsync and ssh for
# Ray's launcher.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap g++ git openssh-client rsync wget \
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

# Without these, NVIDIA's container runtime mounts no driver. On Kubernetes its device plugin sets the first anew, and
# some providers put the libraries into /usr/local/nvidia.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 PATH=/home/scrub/.local/bin:$PATH HOME=/home/scrub
# A worker that holds no GPU must still see them, to probe its node.
ENV RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO=0

# torchscrub turns off Ray's search for the machine's address, which a cluster of several machines needs.
ENV TORCHSCRUB_HOME=/envs RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1
CMD ["torchscrub", "doctor"]
