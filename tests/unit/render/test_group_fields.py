"""Mistakes in the parts of a group that are written as Kubernetes writes them."""

import pytest


def group(project, instance="", flavor="{}"):
    return project.blueprint(f"""
        inputs: {{tag: {{type: string, default: "1"}}}}
        components:
          web:
            group:
              allocation: {{ordinals: 1}}
              flavor: {flavor}
              instance:
                image: example/web:1
                ports: {{http: 80}}
                {instance}
    """)


@pytest.mark.parametrize(
    ("instance", "words"),
    [
        ("resources: {limit: {cpu: 1}}", ":12:21: components.web.group.instance.resources.limit: "),
        ("resources: {limits: {mem: 1Gi}}", "unknown resource"),
        ("resources: {limits: {memory: 1GB}}", "expected a quantity"),
        ("resources: {limits: 1Gi}", "expected a map"),
        ("resources: {cpu: 1}", "belongs under requests or limits"),
        ("probes: {readiness: {httpGet: {port: htp}}}", "no port named 'htp'; did you mean http?"),
        ("probes: {startup: {tcpSocket: {port: '80'}}}", "without quotes"),
        ("probes: {liveness: {grpc: {port: http}}}", "the port's number"),
        ("probes: {liveness: {httpGet: {path: /}}}", "port is missing"),
        ("probes: {liveness: {httpget: {port: 80}}}", "did you mean httpGet?"),
        ("probes: {liveness: {periodSeconds: 5}}", "exactly one of exec"),
        ("volumes: {/a: {secret: {name: a}}}", "secretName is missing"),
        ("volumes: {/a: {claim: {size: 10 GB}}}", "expected a quantity"),
        ("podSpec: {nodeSelectors: {a: b}}", "did you mean nodeSelector?"),
        ("podSpec: {workingDir: /a}", "an item of containers"),
        ("podSpec: {containers: [{name: web, resources: {request: {}}}]}", "requests?"),
    ],
)
def test_a_mistake_is_an_error_with_its_place(project, instance, words):
    problem = group(project, instance).problem()
    assert problem.startswith("shop/blueprint.yaml:12:")
    assert words in problem


@pytest.mark.parametrize(
    "instance",
    [
        "podSpec: {fieldOfALaterKubernetes: true}",
        "resources: {limits: {cpu: 500m}, requests: {cpu: 1}}",
        "resources: {limits: {cpu: plenty}}",
    ],
)
def test_a_doubt_is_a_warning(project, instance):
    assert [each.code for each in group(project, instance).render().warnings] == ["doubtful-field"]


def test_a_variables_source_is_checked(project):
    flavor = "{env: {A: {secretKeyRef: {name: a, keys: b}}}}"
    assert "did you mean key?" in group(project, flavor=flavor).problem()


@pytest.mark.parametrize(
    "instance",
    [
        "resources: {limits: {cpu: 0.5, memory: 1e9, example.com/gpu: 1}, requests: {cpu: 500m}}",
        "probes: {readiness: {httpGet: {port: http}}, liveness: {tcpSocket: {port: 9000}}}",
        "podSpec: {hostnameOverride: a, nodeSelector: {a: b}}",
        "probes: {readiness: {httpGet: {port: admin}}}\n                "
        "podSpec: {containers: [{name: web, ports: [{name: admin, containerPort: 81}]}]}",
    ],
)
def test_what_kubernetes_takes_is_taken(project, instance):
    assert not group(project, instance).render().warnings


@pytest.mark.parametrize(
    ("text", "warned"),
    [
        ("${inputs.tag}", True),
        ("v$(inputs.tag)", True),
        ("{{ inputs.tag }}", True),
        ("$ {{ stack.name }}", True),
        ("${{ inputs.tag }}", False),
        ("$${{ inputs.tag }}", False),
        ("${HOME} $(inputs.params.a) {{inputs.parameters.a}}", False),
    ],
)
def test_an_expression_in_another_spelling_gets_a_warning(project, text, warned):
    warnings = group(project, f"args: ['{text}']").render().warnings
    found = [(each.code, each.message.split(": ")[0]) for each in warnings]
    assert found == [("not-an-expression", "shop/blueprint.yaml:12:16")] * warned
