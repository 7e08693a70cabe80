from flyte_nb.handles.showing import Shown as Shown
