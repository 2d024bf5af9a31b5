# Any Debian or Ubuntu whose python3 is 3.11 or later. docs/clusters.md has the arguments of the GPU variant.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
# The compiler is for the simulators that have no wheel for the base's Python.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates g++ python3-dev python3-venv \
    && python3 -m venv /opt/rlcompare
ENV PATH=/opt/rlcompare/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY constraints.txt ./
# Where pip finds torch. Leave it empty for the usual build, which brings CUDA with it.
ARG TORCH_SOURCE="--index-url https://download.pytorch.org/whl/cpu"
RUN pip install --no-deps --constraint constraints.txt ${TORCH_SOURCE} torch
COPY . ./
ARG EXTRAS=all
RUN pip install --constraint constraints.txt ".[${EXTRAS}]"

FROM ${BASE}
# The home is open to all, since `--user` may name anyone who owns the mounted folders.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --non-unique --create-home rlcompare \
    && mkdir -p /work/results /work/configs \
    && chmod 1777 /home/rlcompare /work /work/results
COPY --from=build /opt/rlcompare /opt/rlcompare
# Torch asks for the user's name, which such a user lacks without USER.
ENV PATH=/opt/rlcompare/bin:$PATH PYTHONPATH=/work/configs HOME=/home/rlcompare USER=rlcompare
# A container's home is lost with it, so the key that signs snapshots is made here, for whoever runs the image.
RUN python -c "from rlcompare.keys import user_key; user_key()" && chmod -R a+rwX /home/rlcompare/.config \
    && chmod a-w /home/rlcompare/.config/rlcompare/key
USER 1000
WORKDIR /work
ENTRYPOINT ["rlcompare"]
CMD ["--help"]
