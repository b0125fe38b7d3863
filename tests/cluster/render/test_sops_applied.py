"""Each kind of encrypted file, from the command line into a real cluster."""

import base64

from asbuilt.core.objects import CONFIG_MAP, SECRET
from tests.support.objects import ready_pods
from tests.support.sops import CANARY, CLEAR_FILES, age_key, assert_no_canary, encrypted_files


def test_each_kind_of_file_is_applied_and_never_shown(
    asbuilt, cluster, namespace, tmp_path, monkeypatch
):
    key, folder, said = age_key(), tmp_path / "shop", []
    monkeypatch.setenv("SOPS_AGE_KEY", key.private)

    def write(files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def run(command, *flags, code):
        given = (folder, "-n", namespace, "-i", folder / "inputs.yaml")
        said.append(asbuilt(command, *given, *flags, code=code))
        return said[-1]

    write(CLEAR_FILES | encrypted_files(key))
    run("render", code=0)
    given = (folder, "-n", namespace, "-i", folder / "inputs.yaml", "--out", tmp_path / "first")
    said.append(asbuilt.subprocess("diff", *given, code=1))  # another process must agree with it
    run("apply", "--plan", tmp_path / "first", code=0)
    pods = ready_pods(cluster, namespace, 3)
    secrets = (each.get("data", {}).values() for each in cluster.items(SECRET, namespace))
    live = [base64.b64decode(value) for values in secrets for value in values]
    live = str([live, pods, list(cluster.items(CONFIG_MAP, namespace))]).lower()
    for kind in ("manifest", "dotenv", "binary", "patch", "values", "input"):
        assert f"{CANARY}-{kind}-1" in live

    write(encrypted_files(key))
    run("diff", code=0)

    write(encrypted_files(key, "2"))
    plan = run("diff", "-o", "json", "--out", tmp_path / "plan", code=1).json()
    fates = {each["name"]: each["instances"][0]["fate"] for each in plan["workloads"]}
    assert fates == {"api": "stale", "web": "restarted", "worker": "restarted"}
    assert "(sensitive, after)" in run("diff", "-o", "markdown", code=1).out

    monkeypatch.delenv("SOPS_AGE_KEY")
    assert "inputs.yaml: this file is encrypted for" in run("apply", "--yes", code=2).err
    assert ready_pods(cluster, namespace, 3).keys() == pods.keys()
    assert_no_canary(*said, tmp_path / "first", tmp_path / "plan")
