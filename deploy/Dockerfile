# Built by deploy/build-image, which gathers the program and its libraries into the context.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

# Backups to S3 check the store's certificate against these, and a slim base has none.
RUN test -s /etc/ssl/certs/ca-certificates.crt || { apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*; }

COPY ridgeline /opt/ridgeline
ENV PATH=/opt/ridgeline/bin:$PATH

# A new volume takes its owner from the image. The program is run to show that the base suits it.
RUN install -d -o 65532 -g 65532 -m 700 /data /secrets && ridgeline --version

USER 65532:65532
WORKDIR /data
ENTRYPOINT ["ridgeline"]
