ARG PYTHON_IMAGE=python:3.13-slim-trixie

FROM ${PYTHON_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY controller controller
RUN python -m venv /opt/asbuilt && /opt/asbuilt/bin/pip install --no-cache-dir .

# The same Helm, Kustomize and SOPS as the tests use.
RUN pip install --no-cache-dir '.[sandbox]' \
    && tools=$(python -c 'from asbuilt.sandbox.programs import CLIENTS, fetch; print(fetch(CLIENTS))') \
    && cp --dereference "$tools/helm" "$tools/kustomize" "$tools/sops" /opt/asbuilt/bin/

FROM ${PYTHON_IMAGE}
# ssh refuses to run for a user that does not exist, and tini reaps Git's orphaned helpers.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git gpg openssh-client procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 asbuilt \
    && useradd --uid 65532 --gid 65532 --home-dir /tmp --no-create-home asbuilt
COPY --from=build /opt/asbuilt /opt/asbuilt
ENV PATH=/opt/asbuilt/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["tini", "--", "asbuilt"]
CMD ["run", "--listen=0.0.0.0:8080"]
