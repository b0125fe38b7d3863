"""Flux's and Argo CD's objects, as the text of files."""

from asbuilt.core.yaml import dump

HERE = "https://git.example/platform/fleet"
CHARTS = "https://charts.example"


def _object(api_version, kind, namespace, name, spec, **metadata):
    metadata = {"name": name, "namespace": namespace} | metadata
    return "---\n" + dump(
        {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
    )


def application(name, path, namespace="default", url=HERE, revision="HEAD", **spec):
    whole = {
        "project": "default",
        "source": {"repoURL": url, "path": path, "targetRevision": revision},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
        "syncPolicy": {"automated": {"prune": True}},
    }
    cascade = ["resources-finalizer.argocd.argoproj.io"]
    kind = ("argoproj.io/v1alpha1", "Application")
    return _object(*kind, "argocd", name, whole | spec, finalizers=cascade)


def kustomization(name, path, namespace="flux-system", **spec):
    source = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
    whole = {"interval": "1h", "path": path, "prune": True, "sourceRef": source}
    kind = ("kustomize.toolkit.fluxcd.io/v1", "Kustomization")
    return _object(*kind, namespace, name, whole | spec)


def helm_repository(namespace="default", url=CHARTS, **spec):
    kind = ("source.toolkit.fluxcd.io/v1", "HelmRepository")
    return _object(*kind, namespace, "charts", {"interval": "1h", "url": url} | spec)


def helm_release(name, chart, namespace="default", **spec):
    source = {"kind": "HelmRepository", "name": "charts"}
    template = {"spec": {"chart": chart, "version": "1.0.0", "sourceRef": source}}
    whole = {"interval": "1h", "chart": template}
    return _object("helm.toolkit.fluxcd.io/v2", "HelmRelease", namespace, name, whole | spec)


def flux_object(kind, name, namespace="flux-system", **spec):
    api_version = {
        "HelmRelease": "helm.toolkit.fluxcd.io/v2",
        "ArtifactGenerator": "source.extensions.fluxcd.io/v1beta1",
    }.get(kind, "source.toolkit.fluxcd.io/v1")
    return _object(api_version, kind, namespace, name, spec)
