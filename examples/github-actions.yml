# Builds the plan each night, and keeps the patch and the report. Nothing is pushed.
name: wgm

on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 70
    env:
      DOCKER_HOST: unix:///var/run/docker.sock
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install wgm and the agent
        env:
          WGM_GIT_URL: ${{ vars.WGM_GIT_URL }}
        run: |
          cargo install --locked --git "$WGM_GIT_URL" wgm
          npm install --global @anthropic-ai/claude-code
          mkdir "$RUNNER_TEMP/out"
      - id: images
        uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/images.tar
          key: wgm-${{ hashFiles('wgm.yml') }}
      - if: steps.images.outputs.cache-hit == 'true'
        run: docker load -i "$RUNNER_TEMP/images.tar"

      - name: Build
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: >
          wgm build 20 --untrusted --require-done --max-cost 10 --max-runtime-seconds 3000
          --report "$RUNNER_TEMP/out/report.html"

      - name: Export the work
        if: always()
        run: |
          wgm report --markdown >> "$GITHUB_STEP_SUMMARY"
          wgm diff --all > "$RUNNER_TEMP/out/changes.patch"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: wgm
          path: ${{ runner.temp }}/out

      - if: always() && steps.images.outputs.cache-hit != 'true'
        run: >
          docker images --filter label=wgm.devcontainer=1 --filter dangling=false --format '{{.Repository}}:{{.Tag}}' |
          xargs docker save -o "$RUNNER_TEMP/images.tar"
      - if: always() && steps.images.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/images.tar
          key: ${{ steps.images.outputs.cache-primary-key }}
