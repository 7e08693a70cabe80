"""The magics that explain a run's failure, and that list the runs of a place."""

import re
from typing import Any

from IPython.core.magic import Magics, magics_class

from flyte_nb.notebook.magics.base import Line, MalformedLine, Scope
from flyte_nb.notebook.magics.declaring import magic
from flyte_nb.runs.listing import open_runs
from flyte_nb.runs.run import Run
from flyte_nb.wording import listed


@magics_class
class ExplainMagics(Magics):
    @magic("baseline", takes_paths=True)
    def flyte_explain(self, line: Line, scope: Scope) -> Any:
        """Follow a failure upstream, to the step and the rows where its data first went wrong.

        Usage: %flyte_explain [RUN] [--baseline RUN]

          RUN             A run or an action, or a run's folder or .zip. If it is left out: the
                          variable `run`, or else the only run that a variable holds.
          --baseline RUN  A good run on other data, such as yesterday's.

        Examples:
          %flyte_save example/nan/n0/data/inputs.pb day=3
          %flyte_save example/nan/n0/data/0/outputs.pb o0=[0.5,float("nan")]
          %flyte_explain example/nan
        """
        from flyte_nb.debug.explanation.explaining import explain  # which imports pyarrow

        subject = scope.value_or_path(line.text) if line.text else self._current_run()
        baseline = line.options.get("baseline")
        return explain(subject, baseline=baseline and scope.value_or_path(baseline))

    def _current_run(self) -> Run:
        variables: dict[str, Any] = self.shell.user_ns if self.shell else {}
        runs = {name: value for name, value in variables.items() if isinstance(value, Run)}
        named = [name for name in runs if not name.startswith("_")]
        if "run" in runs or len({id(runs[name]) for name in named}) == 1:
            return runs["run" if "run" in runs else named[0]]
        if "_" in runs and not named:
            return runs["_"]
        raise MalformedLine(f"say which run: {listed(named, 'or')}" if named else "a run is needed")

    @magic("remote", takes_paths=True)
    def flyte_runs(self, line: Line, scope: Scope) -> Any:
        """List the runs of a place, newest first, without opening them.

        Usage: %flyte_runs SOURCE [--remote EXPR]

          SOURCE         A bucket prefix, a folder or a .zip.
          --remote EXPR  A FlyteRemote, or the flyte module. SOURCE is then a project as
                         PROJECT/DOMAIN, or is left out for the client's own.

        Examples:
          %flyte_save example/runs/monday/n0/data/inputs.pb rate=0.1
          %flyte_save example/runs/tuesday/n0/data/inputs.pb rate=0.2
          runs = %flyte_runs example/runs
        """
        if "remote" not in line.options:
            return open_runs(scope.value_or_path(line.text))
        is_project = re.fullmatch(r"[\w-]+/[\w-]+|https?://\S+", line.text)
        project = line.text if is_project else scope.evaluate(line.text or "None")
        return open_runs(project, remote=scope.evaluate(line.options["remote"]))
