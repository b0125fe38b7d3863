# Needs Python 3.11 or later, git and make. Every target sets up .venv by itself.

PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
# Each worker runs a sandbox of its own, and spends a third of its time waiting for it.
WORKERS ?= 3
# KUBERNETES=1.30 runs any target on an older control plane.
ifdef KUBERNETES
export ASBUILT_SANDBOX_KUBERNETES := $(KUBERNETES)
endif
BIN := .venv/bin
READY := .venv/.installed-dev

.PHONY: help setup demo test test-node test-image test-upgrade test-install oracle simulate kills faults apps bench bench-metrics soak lint format generate

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "%-14s %s\n", $$1, $$2}'

setup: $(READY) ## Install asbuilt and its development tools in .venv

demo: .venv/.installed-sandbox ## Take a pull request from comment to metrics in a sandbox
	@$(BIN)/python -m asbuilt.sandbox.demo config/samples/shop

test: $(READY) ## Run the tests; ARGS go to pytest, and KUBERNETES=1.30 picks the version
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal -ra --rerun-show-tracebacks $(ARGS)

test-install: $(READY) ## Install from a wheel, from Git and by each CI recipe, and run them
	$(BIN)/pytest -m slow tests/e2e/test_installed.py tests/e2e/test_ci_recipes.py $(ARGS)

test-node: $(READY) ## Let a real kubelet judge plans, and run the image and the chart; needs root
	$(BIN)/pytest -m slow --timeout 3600 --durations 0 --durations-min 5 tests/node $(ARGS)

test-image: $(READY) ## Build the image with buildah, and run its programs; needs root
	$(BIN)/pytest -m slow tests/node/test_image.py $(ARGS)

test-upgrade: $(READY) ## Upgrade Kubernetes from 1.33 to 1.34 under stacks that are applied
	$(BIN)/pytest -m slow tests/cluster/test_control_plane_upgrade.py $(ARGS)

oracle: $(READY) ## Check 500 random changes against Kubernetes, and 100 to charts against Helm
	$(BIN)/python -m tests.oracle --changes 500
	$(BIN)/python -m tests.oracle.helm --changes 100

simulate: $(READY) ## Drive the controller through 10,000 random sequences; ARGS='--seed N' replays one
	@$(BIN)/python -m tests.simulation $(ARGS)

bench: $(READY) ## Time asbuilt beside kubectl and Helm; ARGS=--help lists the rows
	@$(BIN)/python -m tests.benchmarks.speed $(ARGS)

bench-metrics: $(READY) ## Measure /metrics at 1,000 and 10,000 instances
	@$(BIN)/python -m tests.benchmarks.metrics $(ARGS)

soak: $(READY) ## Keep a controller busy for SECONDS (600), and check that it does not grow
	ASBUILT_SOAK_SECONDS=$(or $(SECONDS),600) $(BIN)/pytest -m slow tests/soak $(ARGS)

kills: $(READY) ## Stop an apply on either side of each write, and mend it with each revision
	$(BIN)/pytest -m slow tests/cluster/apply/test_kills.py $(ARGS)

faults: $(READY) ## Run the controller's faults that wait for a Lease or a watch to time out
	$(BIN)/pytest -m slow tests/e2e/test_controller_timeouts.py $(ARGS)

apps: $(READY) ## Run the rarer turns of an app's life: edits, held destroys, restarts in a rename
	$(BIN)/pytest -m slow tests/e2e/test_review_children.py tests/e2e/test_review_sets.py $(ARGS)

lint: $(READY) ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

format: $(READY) ## Reformat the code
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

generate: $(READY) ## Rewrite the CRD, the blueprint's schema and the chart's copies
	$(BIN)/python config/generate.py

# % is the extra to install.
.venv/.installed-%: pyproject.toml
	@test -x $(BIN)/pip || test -n "$(PYTHON)" || \
		{ echo "asbuilt needs Python 3.11 or later; name one with PYTHON=/path/to/python" >&2; exit 2; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
