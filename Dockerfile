FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 GOTOOLCHAIN=auto go build -trimpath -o /rltool ./cmd/rltool

FROM python:3.12-slim
RUN pip install --no-cache-dir uv
COPY --from=build /rltool /usr/local/bin/rltool
# The Python environment is built on first use, when it is known whether there is a GPU.
# The volume also keeps the key that tells your own runs from those of others.
ENV XDG_CACHE_HOME=/cache XDG_CONFIG_HOME=/cache/config
VOLUME /cache
WORKDIR /work
ENTRYPOINT ["rltool"]
