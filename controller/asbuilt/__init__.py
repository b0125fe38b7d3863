"""A GitOps controller that says beforehand which running instances restart, and why."""

from asbuilt import moved

moved.install()
