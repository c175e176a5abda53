# Uploads to a real Pyroscope, in a network namespace of its own. See docs/internals/testing.md.
.PHONY: test-pyroscope
test-pyroscope:
	@test -f '$(PYROSCOPE)' -a -x '$(PYROSCOPE)' || { echo \
		"give the server's executable, as in: make test-pyroscope PYROSCOPE=/usr/bin/pyroscope" >&2; exit 2; }
	@tools/setup.sh build test
	@$(MAKE) $(QUIETLY) all
	PYROSCOPE='$(abspath $(PYROSCOPE))' unshare --map-root-user --net env $(PYTEST) -s tests/pyroscope
