"""Runs the shell steps of the CI recipes, read from where users get them, as a runner would."""

import json
import os
import re
import sys
from pathlib import Path

import yaml

from asbuilt.sandbox.programs import Bundle
from tests.support.commands import run

ROOT = Path(__file__).parents[2]
LINTERS = Bundle("linters", ("actionlint", "shellcheck"), ("actionlint", "shellcheck"))
INSTALLED = Path(sys.executable).parent


def recipe(heading, language="yaml"):
    """The first block of code under a heading of the manual's page."""
    section = (ROOT / "docs" / "ci.md").read_text().partition(f"\n## {heading}\n")[2]
    return re.search(rf"(?s)```{language}\n(.*?)```", section)[1]


def actions_variables(pull, folder):
    """What Gitea's runner sets: GitHub's variables, and one of its own."""
    repository = pull.repository
    event = {"pull_request": repository.api("GET", f"/pulls/{pull.number}")}
    (folder / "event.json").write_text(json.dumps(event))
    return {
        "GITEA_ACTIONS": "true",
        "GITHUB_ACTIONS": "true",
        "GITHUB_SERVER_URL": repository.gitea.url,
        "GITHUB_API_URL": f"{repository.gitea.url}/api/v1",
        "GITHUB_REPOSITORY": repository.full_name,
        "GITHUB_EVENT_PATH": folder / "event.json",
    }


class Runner:
    """One job. With no `source` URL to install from, each recipe's first step is left out, and the
    asbuilt that is being tested stands where that step would put one."""

    def __init__(self, folder, variables, secrets, source=""):
        self.workspace, self._temp, self._source = folder / "workspace", folder / "temp", source
        self.workspace.mkdir(parents=True)
        (self._temp / "asbuilt").mkdir(parents=True)
        self._path_file, self._output_file = folder / "path", folder / "output"
        self._output_file.touch()
        self.artifact = None  # the file that the recipe asks the runner to keep
        self._path_file.write_text("" if source else str(INSTALLED))
        if not source:
            (self._temp / "asbuilt" / "bin").symlink_to(INSTALLED)
        self._contexts = {f"secrets.{name}": value for name, value in secrets.items()}
        self._secrets = secrets
        self._variables = {
            "HOME": self._temp,
            "RUNNER_TEMP": self._temp,
            "GITHUB_PATH": self._path_file,
            "GITHUB_OUTPUT": self._output_file,
            "CI_PROJECT_DIR": self.workspace,
            "KUBECONFIG": "",
            **variables,
        }

    def github(self, **inputs):
        [step] = yaml.safe_load(recipe("GitHub Actions"))["jobs"]["comment"]["steps"]
        action = yaml.safe_load((ROOT / "action.yml").read_text())
        self._contexts["github.token"] = self._secrets["GITHUB_TOKEN"]
        defaults = {name: each.get("default", "") for name, each in action["inputs"].items()}
        for name, value in (defaults | step["with"] | inputs).items():
            self._contexts[f"inputs.{name}"] = self._filled(value)
        self._variables["GITHUB_ACTION_PATH"] = ROOT
        return self._steps(action["runs"]["steps"])

    def gitea(self):
        text = recipe("Gitea Actions").replace("$GITHUB_SERVER_URL/ops/asbuilt.git", self._source)
        return self._steps(yaml.safe_load(text)["jobs"]["comment"]["steps"])

    def gitlab(self):
        text = recipe("GitLab CI").replace("$CI_SERVER_URL/ops/asbuilt.git", self._source)
        pipeline = yaml.safe_load(text)
        [included], job = pipeline["include"], pipeline["asbuilt"]
        template = yaml.safe_load((ROOT / included["file"]).read_text())[job["extends"]]
        script = "\n".join(template["script"][0 if self._source else 1 :])
        [self.artifact] = (self.workspace / each for each in template["artifacts"]["paths"])
        return self._shell(script, template["variables"] | job["variables"] | self._secrets)

    def _steps(self, steps):
        """Those with an `if` upload the artifact, which needs a real runner."""
        for step in (each for each in steps[0 if self._source else 1 :] if "if" not in each):
            env = {name: self._filled(value) for name, value in step.get("env", {}).items()}
            if (result := self._shell(step["run"], env)).code:
                break
        for line in self._output_file.read_text().splitlines():
            name, _, value = line.partition("=")
            self._contexts[f"steps.{step['id']}.outputs.{name}"] = value
        if kept := self._filled(steps[-1]["with"]["path"]):
            self.artifact = self.workspace / kept
        return result

    def _shell(self, script, env):
        path = [*self._path_file.read_text().split(), os.environ["PATH"]]
        env = self._variables | env | {"PATH": os.pathsep.join(path)}
        return run("bash", "-eo", "pipefail", "-c", script, env=env, cwd=self.workspace)

    def _filled(self, text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: self._contexts.get(found[1], ""), text)
