# Redis under load, through flag changes, outages and a killed service. See docs/internals/soak.md.
SOAK_MINUTES ?= 30

.PHONY: soak
soak:
	@tools/setup.sh build test peers
	@$(MAKE) $(QUIETLY) all
	SOAK_MINUTES='$(SOAK_MINUTES)' $(PYTEST) -s tests/soak
