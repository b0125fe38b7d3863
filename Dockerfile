# Any Debian image with Python 3.11 or later will do.
ARG PYTHON_IMAGE=python:3.13-slim-trixie

# The same Helm, Kustomize and SOPS as the tests use.
FROM ${PYTHON_IMAGE} AS tools
WORKDIR /source
RUN python -m venv /fetcher && /fetcher/bin/pip install --no-cache-dir py-rattler
COPY controller/asbuilt/core/errors.py asbuilt/core/
COPY controller/asbuilt/sandbox/programs.py asbuilt/sandbox/
RUN cd "$(/fetcher/bin/python -c 'from asbuilt.sandbox.programs import CLIENTS, fetch; print(fetch(CLIENTS))')" \
    && mkdir /tools && cp --dereference helm kustomize sops /tools/

# Libraries get a layer of their own, which a change to the source leaves alone. The root is
# read-only, so whatever is not compiled here is compiled again by every process. Hashes keep the
# bytecode valid when a builder or a runtime changes the files' times.
FROM ${PYTHON_IMAGE} AS libraries
WORKDIR /source
COPY pyproject.toml ./
RUN python -m venv /opt/asbuilt \
    && python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' > requirements.txt \
    && /opt/asbuilt/bin/pip install --no-cache-dir --no-compile --requirement requirements.txt \
    && python -m compileall -q -f -j0 --invalidation-mode=unchecked-hash /opt/asbuilt/lib

FROM libraries AS build
COPY README.md ./
COPY controller controller
RUN /opt/asbuilt/bin/pip install --no-cache-dir --no-compile --no-deps --no-warn-script-location --root /built . \
    && python -m compileall -q -s /built -p / --invalidation-mode=unchecked-hash /built

FROM ${PYTHON_IMAGE}
# ssh and ssh-keygen refuse to run for a UID with no name, so libnss-unknown gives every UID one.
# tini reaps Git's orphaned helpers. Python's own image ships its library without bytecode.
RUN groupadd --gid 65532 asbuilt \
    && useradd --uid 65532 --gid 65532 --home-dir /tmp --no-create-home asbuilt \
    && apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates git gpg libnss-unknown openssh-client procps tini \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && python -m compileall -q -f -j0 --invalidation-mode=unchecked-hash -x '/(test|site-packages)/' \
        "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=tools /tools /usr/local/bin
COPY --from=libraries /opt/asbuilt /opt/asbuilt
COPY --from=build /built/opt/asbuilt /opt/asbuilt
ENV PATH=/opt/asbuilt/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["tini", "--", "asbuilt"]
CMD ["run", "--listen=0.0.0.0:8080"]
