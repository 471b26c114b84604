FROM python:3.12-slim

WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY protocols protocols
COPY shared shared
COPY services services
RUN pip install --no-cache-dir --constraint constraints.txt ".[all]" \
    && useradd --uid 10001 --create-home trunkline \
    && install -d -m 700 -o trunkline /data

USER 10001
WORKDIR /home/trunkline
# The router's model goes into the image, so that a container needs no network to start.
RUN python -c "from trunkline.routing import load_encoder; load_encoder()"
ENV TRUNKLINE_DATA=/data TRUNKLINE_COMMANDS=bridged
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["trunkline"]
CMD ["--help"]
