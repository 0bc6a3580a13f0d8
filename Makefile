PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint fuzz bench clean

demo: $(READY)
	$(BIN)/python examples/power.py
	@printf '\nA program printed by Paddle, and its gradient:\n'
	$(BIN)/pir run examples/newton_sqrt.pir --input 'a=[2,9,100]' --grad a

test: $(READY)
	$(BIN)/pytest -q -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: $(READY)
	$(BIN)/python -m tools.fuzz --count 2000

bench: $(READY)
	$(BIN)/pip install -q jax equinox
	$(BIN)/python tools/bench/compare.py -l jax-scan equinox pir by-hand
	$(BIN)/python tools/bench/compare.py --module families

clean:
	rm -rf .venv build *.egg-info .*_cache

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e '.[dev,mpi]'
	touch $@
