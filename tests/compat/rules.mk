# What each release promised, checked against today's build. See docs/reference/compatibility.md.
.PHONY: test-compat compat-release
test-e2e: test-compat

test-compat: all
	$(PYTEST) tests/compat $(SIDE_BY_SIDE)$(OR_NONE_PICKED)

compat-release: all
	TEST_BUILD='$(abspath $(BUILD))' PYTHONPATH=tests $(PYTHON) -B -m compat.freeze $(PARTS)
