PYTHON ?= python3
BIN := .venv/bin
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: demo test programs compiled plunit test-lowest paper lint swipl dot chromium postgres

# SWI-Prolog's pack installer runs `make`, `make check` and `make install`; the pack needs no build.
ifdef SWIPL_PACK_VERSION
all check install clean distclean:
	@:
endif

CASES := experiments/cases
CLAIM := age <= 21 and hours_per_week <= 30 and capital_gain = 0 and capital_loss = 0 \
	and marital_status = "Never-married" and relationship = "Own-child" -> "<=50K"

demo: swipl .venv/demo
	$(BIN)/pyrulex audit $(CASES)/adult.onnx $(CASES)/adult.csv --target income \
		--favourable '>50K' --explain 13 --to 'p(">50K") >= 0.6' \
		--fixed sex --fixed race --fixed marital_status --fixed relationship --fixed native_country \
		--new-row 'age >= row.age and education_num >= row.education_num' \
		--cost capital_gain 10 --cost capital_loss 10 --independent sex \
		--claim '$(CLAIM)'
	$(BIN)/pyrulex extract $(CASES)/mushroom.keras $(CASES)/mushroom.csv \
		--target edibility --encoder one-hot --constraint observed
	$(BIN)/pyrulex extract $(CASES)/votes.json --order given --verify --show 6

# Two steps run at a time. The prover is compiled beforehand, or each of pytest's workers would do it.
test:
	$(MAKE) -j 2 programs .venv/dev
	$(MAKE) -j 2 compiled lint plunit
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

programs:
	$(MAKE) -j 1 swipl dot chromium postgres

compiled: swipl .venv/dev
	$(BIN)/pyrulex audit $(CASES)/adult.onnx $(CASES)/adult.csv --target income -q \
		--explain 0 --independent sex >/dev/null

plunit: swipl
	swipl --on-error=status --on-warning=status -p library=prolog \
		-g "expand_file_name('tests/prolog/*.plt', Files), load_files(Files, []), run_tests" -t halt

# The tests on the lowest versions that pyproject.toml admits. The tools of the tests are the newest.
LOWEST := .venv/lowest
test-lowest: swipl dot chromium postgres | $(BIN)/python
	$(BIN)/pip install -q uv
	$(BIN)/uv venv -q --seed --clear -p $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile -q -p $(LOWEST) --resolution lowest-direct -o $(LOWEST)/pins.txt \
		$(addprefix --extra ,c50 dask onnx plots skops tensorflow verify) pyproject.toml
	$(BIN)/uv pip install -q -p $(LOWEST) -r $(LOWEST)/pins.txt -e . \
		dd duckdb hatchling ipykernel nbclient oxidd playwright "psycopg[binary]" \
		pytest pytest-xdist skl2onnx
	$(LOWEST)/bin/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

paper: swipl dot .venv/demo
	$(BIN)/python -m experiments.paper

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

swipl dot chromium:
	@command -v $@ >/dev/null || sh .ci/install $@

# Debian keeps the server off the PATH.
postgres:
	@command -v $@ >/dev/null || ls /usr/lib/postgresql/*/bin/$@ >/dev/null 2>&1 || sh .ci/install $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[onnx,plots,tensorflow,verify]"
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[dev]"
	@touch $@ .venv/demo
