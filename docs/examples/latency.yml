name: Compile latency
on: pull_request
permissions:
  contents: read
jobs:
  latency:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Your project, and jaxlat from a clone or a wheel that you keep.
      - run: pip install --editable . ./tools/jaxlat
      - name: Compare with the base branch
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: ./latency.sh latency.toml "$BASE"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: latency
          path: |
            latency.json
            latency.xml
