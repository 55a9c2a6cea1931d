"""Writes the C entry point of a function: check, convert, call, convert back, raise."""

import re

from . import checker_calls
from .parameter_kinds import Category
from .table import Chapter, Function, Parameter

# The objects that have an error handler.
HANDLER_OWNERS = ("comm", "window", "file", "session")
# Arrays of these kinds are passed as a struct counts.
COUNTS = ("count", "size", "displacement", "int_or_aint", "bytes", "aint", "old_aint")


def _may_be_null(parameter: Parameter) -> bool:
    if parameter.direction == "in":
        return parameter.kind.nullable
    return parameter.direction == "out" and parameter.kind.category is Category.STATUS  # MPI_STATUS_IGNORE


class Entry:
    """The statements of one entry point, gathered parameter by parameter."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.before: list[str] = []
        self.always: list[str] = []
        self.on_success: list[str] = []
        self.values = {parameter.name: parameter.name for parameter in function.parameters}
        self.target = self._find_target()

    def _find_target(self) -> Parameter | None:
        """The parameter on whose handler errors are raised."""
        if "on" in self.function.options:
            return self.function.parameter(self.function.options["on"])
        return next((p for p in self.function.parameters if p.kind.struct in HANDLER_OWNERS and p.checked
                     and p.direction != "out" and not p.raw and not p.is_array), None)

    def default_target(self) -> str:
        about_files = self.function.options.get("on") == "MPI_FILE_NULL" or (
            self.target is not None and self.target.kind.struct == "file")
        return "entry_null_file()" if about_files else "NULL"

    def check(self, parameter: Parameter, check: str, *arguments: str) -> None:
        if not parameter.checked:
            return
        call = f'{check}("{parameter.name}", {", ".join(arguments)})'
        fallback = self.function.options.get("if_invalid")
        if fallback and self.target and parameter is not self.target:
            owner = self.values[self.target.name]
            self.before.append(f"if (unlikely(code = {call})) {{ code = {fallback}({owner}, code); break; }}")
        else:
            self.before.append(f"REQUIRE({call});")

    def add(self, parameter: Parameter) -> None:
        kind, name = parameter.kind, parameter.name
        length = self.function.parameter(parameter.length)
        if parameter.is_array:
            self._add_array(parameter, length)
        elif kind.category is Category.HANDLE:
            self._add_handle(parameter)
        elif kind.category is Category.NUMBER:
            self._add_number(parameter)
        elif length:
            self.check(parameter, "check_array", name, ("" if length.direction == "in" else "*") + length.name)
        elif kind.category is Category.CALLBACK:
            self.check(parameter, "check_not_null", f"{name} != NULL")
        elif not _may_be_null(parameter):
            self.check(parameter, "check_not_null", f"{name} != NULL")

    def _add_number(self, parameter: Parameter) -> None:
        kind, name = parameter.kind, parameter.name
        if parameter.direction == "in":
            if kind.check:
                comm = [self.values[self.target.name]] if kind.needs_comm and self.target else []
                self.check(parameter, kind.check, name, *comm)
            return
        self.check(parameter, "check_not_null", f"{name} != NULL")
        if kind.large_type and kind.type(self.function.wide) == "int":
            initial = f"*{name}" if parameter.direction == "inout" else "0"
            self.before.append(f"MPI_Count {name}_ = {initial};")
            self.values[name] = f"&{name}_"
            self.on_success.append(f"*{name} = entry_narrow({name}_);")

    def _add_array(self, parameter: Parameter, length: Parameter | None) -> None:
        kind, name = parameter.kind, parameter.name
        if length and kind.category is not Category.STATUS:
            self.check(parameter, "check_array", name, length.name)
            if kind.category is Category.HANDLE and parameter.direction != "out":
                self.check(parameter, f"check_{kind.struct}s", name, length.name)
        if kind.name in COUNTS and parameter.direction == "in":
            is_wide = "false" if kind.type(self.function.wide) == "int" else "true"
            self.values[name] = f"(struct counts){{{name}, {is_wide}}}"

    def _add_handle(self, parameter: Parameter) -> None:
        kind, name, direction = parameter.kind, parameter.name, parameter.direction
        handle = name if direction == "in" else "*" + name
        object_kind = "OBJECT_" + kind.struct.upper()
        if direction != "in":
            self.check(parameter, "check_not_null", f"{name} != NULL")
        if parameter.raw:
            if direction != "out":
                self.check(parameter, "check_handle_or_null", handle, object_kind, kind.null_handle)
            return
        if direction == "out":
            self.before.append(f"struct {kind.struct} *{name}_ = NULL;")
            self.values[name] = f"&{name}_"
            guard = "" if parameter.checked else f"if ({name}) "
            if kind.struct == "comm":
                self.before.append(f"{guard}*{name} = {kind.null_handle};")
            self.on_success.append(f"{guard}*{name} = entry_handle({name}_, {kind.null_handle});")
            return
        self.before.append(f"struct {kind.struct} *{name}_ = object_from_handle({handle}, {object_kind});")
        self.values[name] = name + "_"
        if name == "datatype" and self.function.parameter("count") and self.function.parameter("tag"):
            # Programs send no data with no datatype, and other libraries let them.
            self.before.append(f"if (unlikely(!{name}_) && count == 0) {name}_ = datatype_predefined(MPI_BYTE);")
        if kind.nullable:
            self.check(parameter, "check_handle_or_null", handle, object_kind, kind.null_handle)
        else:
            self.check(parameter, "check_object", name + "_", handle, object_kind)
        if parameter is self.target:
            self.before.append(f"target = (struct object *){name}_;")
        if kind.check:
            self.check(parameter, kind.check, name + "_")
        self._release(parameter)

    def _release(self, parameter: Parameter) -> None:
        clear = f"*{parameter.name} = {parameter.kind.null_handle};"
        if parameter.direction == "free":
            self.on_success.append(clear)
        elif parameter.direction == "consume":
            self.always.append(clear)
            if parameter is self.target:
                self.always.append(f"target = {self.default_target()};")

    def check_buffers(self) -> None:
        parameters = self.function.parameters
        for buffer, count, datatype in zip(parameters, parameters[1:], parameters[2:]):
            if buffer.kind.name.endswith("buffer") and (count.kind.name, datatype.kind.name) == ("count", "committed"):
                if count.checked and datatype.checked and not datatype.raw:
                    self.check(buffer, "check_buffer", buffer.name, count.name, self.values[datatype.name])

    def call(self) -> str:
        function = self.function
        values = dict(self.values, LARGE=str(function.wide).lower())
        names = [parameter.name for parameter in function.parameters]
        form = []
        if function.form == "BLOCKING":
            form = ["&coll_blocking"]
        elif function.form:
            names = names[:names.index("comm") + 1]
            form = [f"&(struct coll_form){{.mode = COLL_{function.form}, .request = {values['request']}}}"]
        words = [word.strip() for word in function.arguments.replace("...", ", ".join(names)).split(",")]
        # A name after -> or . is that of a field, and no parameter.
        arguments = ["".join(values.get(part, part) for part in re.split(r"((?<![\w>.])\w+)", word)) for word in words]
        return f"{function.callee}({', '.join(filter(None, arguments + form))})"

    def body(self) -> list[str]:
        """The statements between entering and leaving. They leave the outcome in `code`."""
        function, target = self.function, self.target
        if not function.callee:
            if target and target.direction == "in":
                self.before.append(f"target = object_from_handle({target.name}, OBJECT_{target.kind.struct.upper()});")
            return [*self.before, "code = entry_missing();"]
        if not function.flags & {"anytime", "concurrent", "no_lock", "terminates", "mpi_t"}:
            self.before.append("REQUIRE(check_active());")
        # The target comes first, so that its handler gets the errors in the other arguments.
        for parameter in sorted(function.parameters, key=lambda parameter: parameter is not target):
            self.add(parameter)
        self.check_buffers()
        self.before += checker_calls.before_call(function, self.values)
        self.on_success += checker_calls.after_success(function)
        statements = [*self.before, f"code = {self.call()};", *self.always]
        return statements + (["REQUIRE(code);", *self.on_success] if self.on_success else [])


def _statements(function: Function) -> list[str]:
    entry = Entry(function)
    call = f"CALL_{function.name}"
    if "terminates" in function.flags:
        enter, end = f"entry_begin_terminating({call});", "entry_end_unlocked"
    elif "no_lock" in function.flags:
        enter, end = f"entry_begin_unlocked({call});", "entry_end_unlocked"
    elif function.flags & {"concurrent", "mpi_t"}:
        enter, end = f'entry_begin_concurrent({call}, "{function.name}");', "entry_end_locked"
    else:
        enter, end = f'entry_begin_locked({call}, "{function.name}");', "entry_end_locked"
    if "returns" in function.options and function.callee:
        return [enter, f"{function.return_type} result = {entry.call()};", f"{end}({call}, NULL, MPI_SUCCESS);",
                "return result;"]
    body = ["    " + statement for statement in entry.body()]
    leave = [f"return {end}({call}, target, code);"]
    if "mpi_t" in function.flags:
        leave = [f"{end}({call}, target, MPI_SUCCESS);", "return code;"]
    return [enter, f"struct object *target = {entry.default_target()};", "int code;", "do {", *body, "} while (0);",
            *leave]


def _definition(function: Function) -> str:
    # Unchecked and missing functions leave parameters unused, which the build allows for these files alone.
    body = "".join(f"    {statement}\n" for statement in _statements(function))
    return f"EXPORTED {function.prototype('P')}\n{{\n{body}}}\nPROFILED({function.name});\n"


def chapter_source(chapter: Chapter) -> str:
    includes = ["bindings/entry_point.h", checker_calls.HEADER, *filter(None, [chapter.declared]), *chapter.includes]
    return "\n".join([*(f'#include "{name}"' for name in includes), "", *map(_definition, chapter.functions)])
