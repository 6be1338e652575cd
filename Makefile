PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
K8S_TOOLS ?= .k8s-tools
INSTALL ?= $(BIN)/pip install --disable-pip-version-check
RACE ?= race
WHEEL_PLATFORMS ?= aarch64-apple-darwin x86_64-apple-darwin aarch64-manylinux_2_28 x86_64-manylinux_2_28
WHEEL_PYTHONS ?= 3.11 3.12 3.13

.PHONY: demo check test test-k8s lint race servers k8s-tools constraints check-wheels check-lowest

demo: $(VENV)/.installed
	$(BIN)/lexicon demo

check: lint
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -q -m 'not server' $(ARGS)

test: $(VENV)/.installed servers
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -rs $(ARGS)

# Its files are named check_*.py, so that `make test` does not collect them.
test-k8s: $(VENV)/.installed servers k8s-tools
	K8S_TOOLS="$(abspath $(K8S_TOOLS))" $(BIN)/pytest -o 'python_files=check_*.py' tests/k8s $(ARGS)

k8s-tools: $(K8S_TOOLS)/bin/kube-apiserver

$(K8S_TOOLS)/bin/kube-apiserver:
	micromamba create --quiet --yes --prefix "$(abspath $(K8S_TOOLS))" --override-channels --channel conda-forge \
		'kubernetes-server=1.34' 'kubernetes-client=1.34' etcd docker-compose

lint: $(VENV)/.installed
	$(BIN)/ruff check . .ci
	$(BIN)/ruff format --check . .ci
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# RACE is race, race-content, race-many-sites or race-rate-limited. ARGS='--pages 2000' makes it shorter.
race: $(VENV)/.installed
	$(INSTALL) --quiet --constraint constraints.txt --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks $(RACE) $(ARGS)

servers:
	@sh tests/support/install_servers.sh

# Needs uv. Add ARGS=--upgrade to move every pin to its newest release.
constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --no-header --quiet --output-file constraints.txt $(ARGS)
	$(MAKE) check-wheels

# Needs uv. Fails when a pin would have to be compiled somewhere, but for turbohtml on an Intel Mac: it has no wheel.
check-wheels:
	@for platform in $(WHEEL_PLATFORMS); do \
		for python in $(WHEEL_PYTHONS); do \
			sed "/^turbohtml==/s/$$/ ; sys_platform != 'darwin' or platform_machine == 'arm64'/" constraints.txt \
				| MACOSX_DEPLOYMENT_TARGET=13.0 uv pip compile - --no-deps --only-binary :all: --quiet \
				--python-platform $$platform --python-version $$python >/dev/null \
				|| { echo "A pin has no wheel for Python $$python on $$platform."; exit 1; }; \
		done; \
	done

# Needs uv. Fails when a lower bound in pyproject.toml is too low.
check-lowest:
	@venv=$$(mktemp -d) && trap 'rm -rf "$$venv"' EXIT \
		&& uv venv --quiet --python $(PYTHON) "$$venv" \
		&& uv pip install --quiet --python "$$venv" --resolution lowest-direct --editable . \
		&& "$$venv/bin/python" .ci/lowest_versions.py

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Lexicon needs Python 3.11 or later; try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
