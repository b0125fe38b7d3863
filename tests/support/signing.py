"""Real SSH and GPG keys that sign commits and tags."""

import tempfile
from contextlib import contextmanager

from tests.support.commands import run
from tests.support.git_servers import ssh_key


class Signer:
    def __init__(self, public, settings, env=None):
        self.public, self._settings, self._env = public, settings, env or {}

    def git(self, repository, *arguments):
        options = [part for each in self._settings for part in ("-c", each)]
        run("git", *options, *arguments, cwd=repository.folder, env=self._env, code=0)

    def push(self, repository, files):
        repository.push(files)
        self.git(repository, "commit", "--amend", "--allow-empty", "--no-edit", "--gpg-sign")
        return repository.git("rev-parse", "HEAD")

    def tag(self, repository, name):
        self.git(repository, "tag", "--force", "--sign", "--message=release", name)


def ssh_signer(path):
    return Signer(ssh_key(path)[1], ["gpg.format=ssh", f"user.signingKey={path}"])


@contextmanager
def gpg_signer():
    with tempfile.TemporaryDirectory() as home:  # a short path, for the agent's socket
        env, user = {"GNUPGHOME": home}, "dev@sandbox.example"
        try:
            generate = ("--batch", "--passphrase=", "--quick-generate-key", user, "ed25519")
            run("gpg", *generate, env=env, code=0)
            public = run("gpg", "--export", "--armor", env=env, code=0).out
            signer = Signer(public.encode(), [f"user.signingKey={user}"], env)
            signer.home = home
            yield signer
        finally:
            run("gpgconf", "--kill", "gpg-agent", env=env)
