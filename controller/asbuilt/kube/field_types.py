"""The types of the built-in kinds' fields, as Kubernetes' own client names them. Asks no server."""

import functools
from collections.abc import Mapping


@functools.cache
def fields_of(name: str) -> Mapping[str, str]:
    """For a model such as `V1Deployment`. Empty for what the client has no model of."""
    from kubernetes.client import models

    model = getattr(models, name, None)
    types = getattr(model, "openapi_types", {})
    return {key: types[attribute] for attribute, key in getattr(model, "attribute_map", {}).items()}
