title: Smoke test
