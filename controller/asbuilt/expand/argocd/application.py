"""Follows an Application."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from asbuilt.core.errors import InputError, Notice, Origin
from asbuilt.core.objects import CONFIG_MAP, NAMESPACE, Manifest, ObjectRef, dig
from asbuilt.expand import tags
from asbuilt.expand.argocd import differences, helm_source, inputs, settings, sources, spec
from asbuilt.expand.argocd.sources import Located
from asbuilt.expand.model import Deployer, Recipe
from asbuilt.expand.scope import GitRef, Repository, Scope
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.render.context import Context
from asbuilt.render.desired import Revisions
from asbuilt.render.draft import Draft, Raw, Rendering

_MOST_SOURCES = 100


def follow(deployer: Deployer, scope: Scope) -> Recipe:
    application = spec.parsed(spec.Application, deployer.manifest.get("spec"), "spec")
    namespace, policy = deployer.ref.namespace, application.sync_policy
    elsewhere = settings.elsewhere(scope, namespace, application.destination)
    located = [] if elsewhere else _located(deployer, application, scope)
    config = _live(scope, ObjectRef(*CONFIG_MAP, namespace, "argocd-cm"))
    ignored = [*application.ignore_differences, *differences.of_settings(config)]
    finalizers = dig(deployer.manifest, "metadata", "finalizers") or ()
    cascade = any(str(each).partition("/")[0] == spec.FINALIZER for each in finalizers)
    return Recipe(
        inputs=[
            application.model_dump(exclude={"source", "sources"}),
            [inputs.of(each, deployer.ref.name) for each in located],
        ],
        draft=partial(_draft, deployer.origin, application, located, ignored, scope),
        rules=_rules(deployer, policy),
        files=inputs.files(located, deployer.ref.name, application),
        warnings=() if elsewhere else _unread(ignored, policy, deployer.origin),
        elsewhere=elsewhere,
        outline=partial(inputs.outline, located, deployer.ref.name),
        cascade=cascade and "Delete=false" not in policy.sync_options,
    )


def repository(
    scope: Scope, deployer: Deployer, url: str, revision: str, prefix: str = ""
) -> Repository:
    ref = GitRef("" if revision == "HEAD" else revision)
    if re.search(r"[*<>^~= ]|^v?[0-9.]+\.x$", revision):
        ref = tags.in_range(revision, deployer.origin, prefix)
    login = partial(settings.git_login, scope, deployer.ref.namespace, url)
    if re.match(r"[^/:@]+@[^/:@]+/", url):  # Git itself would need a colon there
        url = f"ssh://{url}"
    return scope.repository(url, ref, deployer.origin, login)


def _rules(deployer: Deployer, policy: spec.SyncPolicy) -> Rules:
    options, automated = set(policy.sync_options), policy.automated
    skip = dig(deployer.manifest, "metadata", "annotations", "argocd.argoproj.io/skip-reconcile")
    return Rules(
        Tool.ARGO_CD,
        prune=bool(automated and automated.prune) and "Prune=false" not in options,
        force={"Replace=true", "Force=true"} <= options,
        server_side="ServerSideApply=true" in options,
        suspended=skip == "true",
        manual=not (automated and automated.enabled),
        may_empty=not (automated and automated.prune) or automated.allow_empty,
    )


def _located(deployer: Deployer, application: spec.Application, scope: Scope) -> list[Located]:
    if application.source_hydrator:
        raise InputError("spec.sourceHydrator is not followed; plan the hydrated branch instead")
    if not (application.sources or application.source):
        raise InputError("spec has no source; add source or sources")
    if len(application.sources) > _MOST_SOURCES:
        raise InputError(f"it has more than {_MOST_SOURCES} sources; split it")
    found = []
    for index, written in enumerate(application.sources or [application.source]):
        at: tuple[str | int, ...] = ("sources", index) if application.sources else ("source",)
        source = spec.parsed(spec.Source, written, "spec", *at)
        sources.refuse_plugin(source)
        if not helm_source.is_remote_chart(source):
            git = repository(
                scope, deployer, source.repo_url, source.target_revision, source.tag_prefix
            )
            found.append(Located(written, source, git))
        elif source.ref:
            raise InputError(f"the source with `ref: {source.ref}` must be a Git repository")
        else:
            url = helm_source.chart_address(source)[0]
            login = settings.login(scope, deployer.ref.namespace, url)
            found.append(Located(written, source, None, login))
    return found


def _unread(
    ignored: Sequence[spec.IgnoredDifference], policy: spec.SyncPolicy, origin: Origin
) -> tuple[Notice, ...]:
    """Such an expression decides what a sync writes only with RespectIgnoreDifferences."""
    messages = [
        f"the jq expression {each!r} is not run" for each in differences.unreadable(ignored)
    ]
    if messages and _respects(policy):
        raise InputError(f"{messages[0]}, so what a sync leaves alone is not known")
    ending = "so a change that it hides from Argo CD is shown here"
    return tuple(Notice("not-followed", f"{origin}: {each}, {ending}") for each in messages)


def _draft(
    origin: Origin,
    application: spec.Application,
    located: Sequence[Located],
    ignored: Sequence[spec.IgnoredDifference],
    scope: Scope,
    context: Context,
    revisions: Revisions,
) -> Draft:
    policy, namespace = application.sync_policy, application.destination.namespace or "default"
    empty = Draft("main", origin, namespace, Rendering(()))
    draft = sources.draft(context, empty, revisions, application, located)

    def marked(raw: Raw) -> Raw:
        metadata = raw.manifest["metadata"]
        group, name = raw.manifest["apiVersion"].rpartition("/")[0], str(metadata.get("name"))
        ref = ObjectRef(group, raw.manifest["kind"], metadata.get("namespace") or namespace, name)
        paths = differences.paths_in(raw.manifest, ref, ignored, partial(_live, scope, ref))
        return replace(raw, ignored=paths) if _respects(policy) else replace(raw, overlooked=paths)

    # Argo CD neither changes nor deletes the Namespace that it creates.
    creates = "CreateNamespace=true" in policy.sync_options and namespace != "default"
    return replace(
        draft,
        main=Rendering(tuple(map(marked, draft.main.objects))) if ignored else draft.main,
        create_namespace=creates and not _live(scope, ObjectRef(*NAMESPACE, "", namespace)),
    )


def _respects(policy: spec.SyncPolicy) -> bool:
    return "RespectIgnoreDifferences=true" in policy.sync_options


def _live(scope: Scope, ref: ObjectRef) -> Manifest | None:
    found = scope.live(ref)
    return found.manifest if found else None
