# Built by deploy/build-image, which gathers the program and its libraries into the context.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

COPY ridgeline /opt/ridgeline
ENV PATH=/opt/ridgeline/bin:$PATH

# A new volume takes its owner from the image. The program is run to show that the base suits it.
RUN install -d -o 65532 -g 65532 -m 700 /data /secrets && ridgeline --version

USER 65532:65532
WORKDIR /data
ENTRYPOINT ["ridgeline"]
