name: skilled
description: Test whether a pull request made any Agent Skill worse, and keep the reports.

inputs:
  path:
    description: A repository or other folder of Skills, one Skill's folder, or its eval.yaml.
    default: .
  against:
    description: The branch, tag or commit to compare with. By default, the base of the pull request or push.
  bisect:
    description: If true, go on from a regression to the edit that caused it, and annotate its lines.
    default: "false"
  max-trials:
    description: Stop after this many trials.
  max-cost:
    description: Stop before spending more US dollars than this.
  args:
    description: More arguments for `skilled run`, one a line.
  packages:
    description: More packages for pip to install beside skilled, such as plugins, one a line.
  artifact-name:
    description: The name under which the reports are kept. By default, one that no other job has.

outputs:
  verdict:
    description: >-
      regressed, improved, no_change_found or incomplete; or new or unchanged, with nothing to compare.
      In place of new a repository has passed or failed, and a broken suite gives it error.
    value: ${{ steps.run.outputs.verdict }}
  reports:
    description: The folder that holds the reports.
    value: ${{ steps.run.outputs.reports }}

# No expression stands inside a script: a branch's name could hold shell code.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - id: install
      name: Install skilled
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PACKAGES: ${{ inputs.packages }}
      run: bash "$GITHUB_ACTION_PATH/install.sh"

    - id: base
      name: Find the base
      shell: bash
      env:
        SKILL_PATH: ${{ inputs.path }}
        AGAINST: ${{ inputs.against }}
        PULL_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
        BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
      run: bash "$GITHUB_ACTION_PATH/base.sh"

    # Only scores are kept, and they only choose which trials to buy. Without them the run is dearer, but as sound.
    - id: name
      name: Name the stored trials
      shell: bash
      env:
        SKILL_PATH: ${{ inputs.path }}
        ARGS: ${{ inputs.args }}
      run: bash "$GITHUB_ACTION_PATH/name.sh"

    - id: restore
      name: Fetch the stored trials
      continue-on-error: true
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.name.outputs.file }}
        key: ${{ steps.name.outputs.key }}
        restore-keys: ${{ steps.name.outputs.prefix }}

    - id: run
      name: Run the suites
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        BASE: ${{ steps.base.outputs.commit }}
        SKILL_PATH: ${{ inputs.path }}
        BISECT: ${{ inputs.bisect }}
        MAX_TRIALS: ${{ inputs.max-trials }}
        MAX_COST: ${{ inputs.max-cost }}
        ARGS: ${{ inputs.args }}
        STORED: ${{ steps.name.outputs.file }}
      run: exec bash "$GITHUB_ACTION_PATH/run.sh"

    - id: save
      name: Keep the stored trials
      if: always() && steps.run.outputs.stored
      continue-on-error: true
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.name.outputs.file }}
        key: ${{ steps.name.outputs.key }}

    - name: Keep the reports
      if: always() && steps.run.outputs.reports
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact-name || steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.reports }}
