"""What decides an Application's objects, told without fetching or rendering anything."""

from collections.abc import Sequence

from asbuilt.core.hashing import canonical, digest
from asbuilt.core.objects import Json
from asbuilt.expand import chart_files, outlines
from asbuilt.expand.argocd import directory_source, helm_source, kustomize_source, sources, spec
from asbuilt.expand.argocd.sources import Located
from asbuilt.expand.argocd.variables import REVISION
from asbuilt.render.files_read import FilesRead


def of(located: Located, name: str) -> Json:
    """Where an option uses the revision, every commit is a change."""
    git = located.repository
    # The address of this checkout would read as a sign that the source makes Applications.
    written = _written(located, name) | {"repoURL": digest(located.source.repo_url)}
    follows_commits = git and git.here and REVISION.encode() in canonical(written)
    return [written, git and git.identity, git and follows_commits and git.commit()]


def files(located: Sequence[Located], name: str, application: spec.Application) -> FilesRead | None:
    """Charts need no render while their files and values stay, unless they may make Applications.
    What is read of this checkout here counts as the Application's files."""
    references = {
        each.source.ref: each.repository.tree
        for each in located
        if each.source.ref and each.repository and each.repository.here
    }
    for each in filter(lambda each: each.renders, located):
        written, tree, folder = _written(each, name), None, None
        source = spec.parsed(spec.Source, written, "source")
        if each.repository and not each.repository.here:
            return None
        if each.repository:
            tree = each.repository.tree()
            folder = sources.folder_of(tree, source)
            is_chart = sources.tool_of(tree, folder, source) == "helm"
            if not is_chart or chart_files.of(tree, tree.name(folder)) is None:
                return None
        variables = each.variables(name, application)
        places = helm_source.Places(references, variables, tree, folder, {})
        options = source.helm or spec.Helm()
        paths = ["values.yaml", *options.value_files, *(p.path for p in options.file_parameters)]
        elsewhere = tuple(f"${o.source.ref}/" for o in located if o.source.ref not in references)
        texts = [canonical(written.get("helm"))]
        for path in (path for path in paths if not path.startswith(elsewhere)):
            texts += (file.data for file in places.files(path, optional=True))
        if any(b"repourl" in text.lower() for text in texts):
            return None
    return FilesRead()


def outline(located: Sequence[Located], name: str) -> outlines.Outline | None:
    texts: list[bytes] = []
    options = []
    for each in filter(lambda each: each.renders, located):
        if not each.repository:
            return None
        tree = each.repository.tree()
        folder = sources.folder_of(tree, each.source)
        options.append(written := sources.overridden(tree, folder, each.written, name))
        source = spec.parsed(spec.Source, written, "source")
        match sources.tool_of(tree, folder, source):
            case "directory":
                found = directory_source.texts(tree, folder, source.directory or spec.Directory())
            case "kustomize":
                found = kustomize_source.texts(tree, folder, source.kustomize or spec.Kustomize())
            case _:  # enough only where nothing but deployers is looked for
                helm = source.helm or spec.Helm()
                alone = not (
                    helm.value_files or helm.file_parameters or any(map(_is_here, located))
                )
                found = [] if alone and chart_files.of(tree, tree.name(folder)) else None
        if found is None:
            return None
        texts += found
    return outlines.of(texts, options)


def _is_here(located: Located) -> bool:
    return bool(located.repository and located.repository.here)


def _written(located: Located, name: str) -> Json:
    git = located.repository
    if not (git and git.here and located.renders):
        return located.written
    folder = sources.folder_of(git.tree(), located.source)
    return sources.overridden(git.tree(), folder, located.written, name)
