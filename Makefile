# Every target sets up what it needs. ARGS goes to the lanes command: make test ARGS="-- -k seal"
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
unexport PYTHONDONTWRITEBYTECODE
LANES := "$(BIN)/lanes"

.PHONY: test demo lint check venv lock test-functional test-functional-long long-tests \
	external-probe prepare-long prepare-inference prepare-offline-test-cache \
	update-offline-test-cache lint-workflows proof parity bench

test: test-functional

demo: venv
	cd examples/demo && "$(BIN)/nox" -s lint functional unit functional_long

test-functional: venv
	$(LANES) run functional $(ARGS)

test-functional-long: prepare-long
	$(LANES) run functional_long $(ARGS)

long-tests: venv
	$(LANES) run long_tests $(ARGS)

external-probe: venv
	$(LANES) run external_probe $(ARGS)

lint: venv
	$(LANES) lint $(ARGS)

check: lint
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-logo

lint-workflows: venv
	sh scripts/lint-workflows.sh

prepare-offline-test-cache: venv
	$(LANES) resources prepare $(ARGS)

update-offline-test-cache: venv
	$(LANES) resources update $(ARGS)

prepare-long: venv
	"$(BIN)/python" scripts/prepare_wheels.py

prepare-inference: venv
	sh scripts/prepare-inference.sh

proof: venv
	"$(BIN)/python" -m benchmarks.edits $(ARGS)

parity: venv
	"$(BIN)/python" -m benchmarks.parity $(ARGS)

BENCHMARKS ?= runners commands shards changed lint resources network
bench: venv
	for name in $(BENCHMARKS); do "$(BIN)/python" -m benchmarks.$$name $(ARGS) || exit; done

venv: $(VENV)/ready

$(VENV)/ready: pyproject.toml requirements.lock
	$(PYTHON) -m venv --clear "$(VENV)"
	"$(BIN)/python" -m pip install --quiet "$$(grep -o '^uv==[^ ]*' requirements.lock)"
	"$(BIN)/uv" pip install --quiet --python "$(BIN)/python" --compile-bytecode --require-hashes \
		-r requirements.lock
	"$(BIN)/uv" pip install --quiet --python "$(BIN)/python" --no-deps -e .
	touch "$@"

lock: venv
	"$(BIN)/uv" pip compile --quiet pyproject.toml --group dev --universal --python-version 3.10 \
		--generate-hashes --no-annotate --custom-compile-command "make lock" -o requirements.lock
