"""Follows asbuilt's own deployers: a Stack, and a StackSet."""

from collections.abc import Mapping
from dataclasses import replace

from asbuilt.api.resource import StackResource, as_made
from asbuilt.api.set_resource import SetResource
from asbuilt.api.stack import StackSpec
from asbuilt.api.stack_set import Folders
from asbuilt.core.errors import InputError
from asbuilt.core.objects import STACK, STACK_SET, Kind
from asbuilt.expand.argocd.globs import files_under
from asbuilt.expand.model import Deployer, Recipe
from asbuilt.expand.scope import Follower, GitRef, Repository, Scope
from asbuilt.expand.secret_values import SecretValues
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.render.context import Context
from asbuilt.render.desired import Revisions
from asbuilt.render.draft import Draft, Raw, Rendering
from asbuilt.render.loaders import Drafter, open_drafter
from asbuilt.render.source import Tree
from asbuilt.stacks.definition import StackDefinition
from asbuilt.stacks.removal import kept_because
from asbuilt.stacks.sets.members import checked, wanted_by
from asbuilt.stacks.sets.updates import in_line


def follow_stack(deployer: Deployer, scope: Scope) -> Recipe:
    spec = checked(deployer.manifest.get("spec") or {})
    definition = StackDefinition.of(StackResource.proposed(deployer.manifest))
    if (cluster := definition.target.kubeconfig) != scope.destination:
        return Recipe.not_here(f"it deploys to {_named(cluster)}")
    repository = _repository(spec, deployer, scope)
    secrets = [_secret(scope, deployer, name) for name in definition.input_secrets]

    def read_secret(name: str) -> Mapping[str, str]:
        return _secret(scope, deployer, name).known

    def drafter(context: Context) -> Drafter:
        options = context.options
        options = replace(
            options,
            lookup=options.lookup if definition.helm_lookup else None,
            read_secret=None if options.veiled else read_secret,
            target_namespace=definition.target_namespace,
        )
        values = {key: text for each in secrets for key, text in each.known.items()}
        own = replace(context, tree=repository.tree(context), options=options)
        return open_drafter(own, definition.path, definition.inputs_with(values), observed=True)

    def draft(*_: object) -> Draft:
        raise InputError("a value that is sensitive or not known yet reaches its spec")

    inputs = [spec.model_dump(mode="json"), repository.identity, [s.identity for s in secrets]]
    rules = Rules(suspended=spec.suspend)
    return Recipe(inputs, draft, rules, cascade=not kept_because(spec), drafter=drafter)


def follow_set(deployer: Deployer, scope: Scope) -> Recipe:
    owner = SetResource.of(as_made(deployer.manifest))
    spec, origin = owner.spec, deployer.origin
    if spec.generate.pull_requests:
        return Recipe.not_here("its Stacks are previews of pull requests")
    scope.checkout()  # only its Stacks, once they are made, tell whether they read it
    listed = _repository(owner.reader.spec, deployer, scope) if owner.reader else None

    def draft(context: Context, revisions: Revisions) -> Draft:
        generator = spec.generate.folders
        folders = _folders(listed.tree(context), generator) if listed and generator else ()
        wanted = wanted_by(owner.id, spec, folders)
        if wanted.problems:
            raise InputError(wanted.problems)
        made = (Raw(in_line({}, each, owner.shard), origin) for each in wanted.members.values())
        return Draft("main", origin, owner.id.namespace, Rendering(tuple(made)))

    inputs = [spec.model_dump(mode="json"), listed and listed.identity]
    return Recipe(inputs, draft, Rules(Tool.ASBUILT), cascade=False)


def _named(cluster: str) -> str:
    return f"the cluster {cluster}" if cluster else "the controller's own cluster"


def _repository(spec: StackSpec, deployer: Deployer, scope: Scope) -> Repository:
    ref = spec.source.ref
    name = spec.pin or (ref and (ref.commit or ref.tag or ref.branch)) or ""
    return scope.repository(spec.source.url, GitRef(name), deployer.origin)


def _secret(scope: Scope, deployer: Deployer, name: str) -> SecretValues:
    found = scope.secret(deployer.ref.namespace, name)
    if found is None or found.encrypted:
        why = "is encrypted" if found else "is neither in Git nor in the cluster"
        raise InputError(f"its Secret {name} {why}")
    return found


def _folders(tree: Tree, generator: Folders) -> set[str]:
    """Git knows a folder only by its files."""
    steps = [each for each in generator.pattern.split("/") if each not in ("", ".")]
    fixed = next((at for at, step in enumerate(steps) if {"{", "*"} & set(step)), len(steps))
    start = tree.resolve(tree.root, "/".join(steps[:fixed]) or ".")
    names = (tree.name(file).split("/") for file in files_under(tree, start))
    return {"/".join(name[: len(steps)]) for name in names if len(name) > len(steps)}


FOLLOWERS: dict[Kind, Follower] = {STACK: follow_stack, STACK_SET: follow_set}
