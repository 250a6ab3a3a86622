BIN := .venv/bin
CARGO := PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo
CRATE := --manifest-path native/Cargo.toml
# rustup's folder, for a shell that has not yet been restarted.
export PATH := $(PATH):$(HOME)/.cargo/bin

.PHONY: demo test notebooks dist setup tools lint bench evidence regenerate lock clean

demo: setup
	$(BIN)/sharesmith run gift --shares 3 -n 100000 -o out/gift3
	$(BIN)/sharesmith run gift --shares 4 -n 100000 -o out/gift4

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

notebooks: .venv/jupyter
	$(BIN)/jupyter lab notebooks

# The wheel is built from the sdist, so it shows what that lacks.
dist: setup
	rm -rf dist
	$(BIN)/python -m build --no-isolation

setup: .venv/built

tools:
	@scripts/install_tools.sh

.venv/locked: requirements.lock | tools
	"$$(scripts/find_python.sh)" -m venv .venv
	$(BIN)/pip install --quiet --no-deps --use-pep517 --requirement requirements.lock
	touch $@

.venv/built: .venv/locked pyproject.toml native/Cargo.lock $(shell find native/src -name '*.rs') | tools
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

.venv/jupyter: .venv/built
	$(BIN)/pip install --quiet --constraint requirements.lock ipywidgets jupyterlab
	touch $@

lint: setup
	scripts/lint.sh
	$(CARGO) fmt $(CRATE) --check
	$(CARGO) clippy $(CRATE) --quiet --locked --all-targets -- -D warnings

# Each script runs even if one before it fails. ONLY=NAME picks one.
SPEED = $(if $(ONLY),bench/speed/$(ONLY).py,$(shell grep -l '^if __name__' bench/speed/*.py))
bench: setup
	@status=0; for script in $(SPEED); do \
	echo; echo "## $$script"; $(BIN)/python $$script || status=1; done; exit $$status

evidence: setup
	@$(BIN)/python bench/run_evidence.py $(ONLY)

regenerate: setup
	$(BIN)/python -m sharesmith._share_gen.regenerate
	$(BIN)/python -m sharesmith._commands.generated

lock: | tools
	rm -rf build/lock
	"$$(scripts/find_python.sh)" -m venv build/lock
	build/lock/bin/pip install --quiet '.[chipwhisperer,scared,dask,dev,bench]'
	head -n 1 requirements.lock > build/lock/pins
	build/lock/bin/pip freeze --all --exclude pip --exclude sharesmith >> build/lock/pins
	mv build/lock/pins requirements.lock

clean:
	rm -rf .venv build dist out notebooks/out native/target *.egg-info sharesmith/*.so
