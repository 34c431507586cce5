PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := --store out/demo-store
DEMO_NIGHT := --until 2026-06-30
PYTEST := pytest -q -rfEs -n auto --maxprocesses 8 --dist worksteal
# With `-m`, each run would import all files, which takes seconds.
SLOW_TESTS = $(sort $(shell grep -rl --include '*.py' pytest.mark.slow tests))
# setuptools warns of a folder named like the package, and the checkout has none.
INSTALL := PYTHONWARNINGS="ignore:Editable installation" $(BIN)/pip install -q -e

.PHONY: help demo test lint check docs bench bench-slower bench-all test-slow test-lowest clean

help: ## List the tasks
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' Makefile

# Status 4 says that there are findings, which this month is made to have.
demo: $(VENV)/.run ## Ingest the samples, and find what went wrong in a generated month
	@rm -rf out/demo-store out/demo-ci
	@echo "== Five real logs"
	@$(BIN)/bootlake ingest data/samples --label job=samples --tz UTC $(DEMO)
	@echo "== A generated month of CI builds. Its job 'addons' replays real recordings."
	@$(BIN)/bootlake example out/demo-ci --url https://ci.example.org $(DEMO_NIGHT)
	@$(BIN)/bootlake nightly out/demo-ci/logs --out out --tz UTC --where 'job!=samples' \
		$(DEMO) $(DEMO_NIGHT); test $$? = 4
	@echo "== Open the report, and try"
	@echo "$(BIN)/bootlake show 0ed47866 $(DEMO) $(DEMO_NIGHT)"
	@echo "$(BIN)/bootlake export out/month.xlsx $(DEMO) $(DEMO_NIGHT)"

# Each core has its own pytest, so more threads only cost time.
test: $(VENV)/.test ## Run the tests
	$(BIN)/python -m compileall -q pipeline
	POLARS_MAX_THREADS=1 $(BIN)/$(PYTEST) $(addprefix --ignore ,$(SLOW_TESTS))

test-slow: $(VENV)/.test ## Run the files whose tests take seconds each
	POLARS_MAX_THREADS=1 $(BIN)/$(PYTEST) $(SLOW_TESTS)

lint: $(VENV)/.lint ## Run ruff, mypy, import-linter and sqlfluff
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache
	$(BIN)/sqlfluff lint queries --processes 0 --disable-progress-bar

check: lint test test-slow ## All that CI runs

docs: $(VENV)/.run ## Write the generated pages of docs/
	$(BIN)/python docs/generate.py

bench: $(VENV)/.run ## Race ingest against hand-tuned DuckDB SQL
	$(INSTALL) ".[bench]"
	$(BIN)/python -m benchmarks.ingest

# Otava's own dependencies are for its command line, and would pin numpy.
bench-slower: $(VENV)/.run ## Measure how often slower and gate are right; TIMINGS=file.csv adds real ones
	$(INSTALL) ".[bench]"
	$(BIN)/pip install -q --no-deps apache-otava==0.8.0
	$(if $(TIMINGS),$(BIN)/python -m benchmarks.real_rates "$(TIMINGS)")
	$(BIN)/python -m benchmarks.slower_rates

bench-all: $(VENV)/.run ## Measure all that docs/performance.md has
	$(INSTALL) ".[bench]"
	$(BIN)/python -m benchmarks.release --rounds 3
	$(BIN)/python -m benchmarks.whole
	$(BIN)/python -m benchmarks.causes
	$(BIN)/python -m benchmarks.growth --rounds 3
	$(BIN)/python -m benchmarks.cohorts
	$(BIN)/python -m benchmarks.audit
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.store
	$(BIN)/python -m benchmarks.check_rates
	$(BIN)/python -m benchmarks.ingest --large --rounds 3
	$(BIN)/python -m benchmarks.queries
	$(MAKE) bench bench-slower

test-lowest: $(VENV)/.run ## Run the tests with each dependency at its lower bound
	$(BIN)/pip install -q uv
	$(BIN)/uv venv -q --clear --seed out/lowest
	$(BIN)/uv pip install -q -p out/lowest --resolution lowest-direct -e ".[test]"
	out/lowest/bin/$(PYTEST)

clean: ## Remove the environment and all output
	rm -rf $(VENV) out build pipeline/*.egg-info

$(VENV)/.run: pyproject.toml
	@echo "installing bootlake into $(VENV)/"
	@test -x $(BIN)/pip || $(PYTHON) -m venv --upgrade-deps $(VENV) >/dev/null
	@$(INSTALL) .
	@touch $@

$(VENV)/.test: $(VENV)/.run
	$(INSTALL) ".[test]"
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(INSTALL) ".[lint]"
	touch $@
