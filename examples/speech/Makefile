.PHONY: long-tests prepare-inference

long-tests:
	nox -s long_tests

prepare-inference:
	sh install-runtime.sh
	LANES_TEST_RESOURCES_ONLINE=1 lanes resources update --set inference --no-bundle
