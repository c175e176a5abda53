# What each release promised, checked against today's build. See docs/reference/compatibility.md.
.PHONY: test-compat compat-release

test-compat: all
	$(PYTEST) tests/compat $(SIDE_BY_SIDE)

compat-release: all
	$(WITH_BUILD) PYTHONPATH=tests $(PYTHON) -B -m compat.freeze $(PARTS)
