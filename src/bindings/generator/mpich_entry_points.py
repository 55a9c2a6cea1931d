"""Writes the C functions of MPICH's ABI: convert, call the native function, convert back."""

import re
from dataclasses import replace

from . import mpich_values
from .parameter_kinds import Category, Kind
from .table import Chapter, Function, Parameter

HEADERS = ("arrays", "export", "handles", "results", "user_functions")
# mpich/other_symbols.c has it.
WRITTEN_BY_HAND = ("MPI_Abi_get_version",)
# The state argument is needed to reach the user's callbacks, so user_functions.c makes the call.
WRAPPED = re.compile(r"MPI_(Grequest_start|Register_datarep(_c)?)")
# The sets that have functions of their own in mpich/constants.h, and those whose constants are bits.
SPECIAL_SETS = {"native": ("rank", "tag", "error", "keyval", "darg", "view_offset"),
                "mpich": ("rank", "tag", "error", "darg")}
BIT_SETS = ("amode", "assert")
# MPICH's own extensions that PETSc and MPICH's C++ library refer to. They cannot be loaded without these names,
# but call them only for streams on GPUs and for the C++ bindings.
REFUSED = ("MPIX_Isend_enqueue", "MPIX_Irecv_enqueue", "MPIX_Send_enqueue", "MPIX_Recv_enqueue", "MPIX_Wait_enqueue",
           "MPIX_Waitall_enqueue", "MPIX_Allreduce_enqueue", "MPIX_Stream_create", "MPIX_Stream_free",
           "MPIX_Stream_comm_create", "MPIX_Info_set_hex", "MPIX_Op_create_x", "MPIX_Comm_create_errhandler_x",
           "MPIX_File_create_errhandler_x", "MPIX_Win_create_errhandler_x", "MPII_Errhandler_set_cxx",
           "MPII_Keyval_set_proxy", "MPII_Op_set_cxx")


def native_name(function: Function) -> str:
    return "MPIX_Private_" + function.name


def _is_mpich_handle(kind: Kind) -> bool:
    """A type of handle that only Exeunt has is a pointer in both ABIs."""
    return kind.c_type in mpich_values.HANDLE_TYPES


def _mpich_type(kind: Kind) -> str:
    if _is_mpich_handle(kind):
        return "mpich_file" if kind.c_type == "MPI_File" else "int"
    return "struct mpich_status" if kind.category is Category.STATUS else kind.c_type


def _number_for(side: str, kind: Kind, value: str) -> str:
    name = kind.constants
    if name in SPECIAL_SETS[side]:
        return f"{name}_for_{side}({value})"
    return f"{'bits' if name in BIT_SETS else 'constant'}_for_{side}(&{name}_constants, {value})"


def _handle_for_native(kind: Kind, value: str) -> str:
    word = {"MPI_File": "file", "MPI_Message": "message"}.get(kind.c_type, "handle")
    return f"{word}_for_native({value})"


class MpichEntry:
    """The statements of one entry point, gathered parameter by parameter."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.helpers: list[str] = []  # functions that come before it
        self.before: list[str] = []
        self.on_success: list[str] = []
        self.always: list[str] = []
        self.values = [self._convert(parameter) for parameter in function.parameters]
        self._adapt_callbacks()
        if function.name.startswith("MPI_Type_get_contents"):
            self.on_success.append("results_convert_contents(handle_for_native(datatype), array_of_integers);")

    def _convert(self, parameter: Parameter) -> str:
        kind = parameter.kind
        if _is_mpich_handle(kind):
            return self._convert_handles(parameter) if parameter.is_array else self._convert_handle(parameter)
        if kind.category is Category.STATUS:
            return self._convert_status(parameter)
        if kind.category is Category.ADDRESS:
            return self._convert_address(parameter)
        if kind.category is Category.STRING:
            return self._convert_string(parameter)
        if kind.constants in (*mpich_values.set_names(), *SPECIAL_SETS["native"]):
            return self._convert_numbers(parameter) if parameter.is_array else self._convert_number(parameter)
        return parameter.name

    def _at_root(self, value: str) -> str:
        """The arguments of a spawn mean nothing at other ranks."""
        return f"(MPIX_Private_is_root(handle_for_native(comm), root) ? {value} : 0)"

    def _length(self, parameter: Parameter) -> str:
        length = parameter.length
        if "always_fails" in self.function.flags:
            return "0"
        if self.function.parameter(length):
            return self._at_root(str(length)) if self.function.parameter("root") else str(length)
        if length == "edges":
            return "numbers_sum(degrees, n)"
        if length not in ("peers", "sources", "destinations"):
            raise ValueError(f"{self.function.name}: {parameter.name} needs a length, since it is converted")
        count = f"MPIX_Private_count_{length}(handle_for_native(comm))"
        return f"((intptr_t)sendbuf == MPICH_IN_PLACE ? 0 : {count})" if parameter.name == "sendtypes" else count

    def _convert_number(self, parameter: Parameter) -> str:
        kind, name = parameter.kind, parameter.name
        if parameter.direction == "in":
            return _number_for("native", kind, name)
        given = f"{name} ? {_number_for('native', kind, '*' + name)} : " if parameter.direction == "inout" else ""
        self.before.append(f"int {name}_ = {given}NOT_SET;")
        self.on_success.append(f"if ({name}_ != NOT_SET) *{name} = {_number_for('mpich', kind, name + '_')};")
        return f"{name} ? &{name}_ : NULL"

    def _converter(self, side: str, parameter: Parameter) -> str:
        """The name of a function that converts one element."""
        if parameter.kind.constants in SPECIAL_SETS[side]:
            return f"{parameter.kind.constants}_for_{side}"
        name = f"convert_{parameter.name}_of_{self.function.name}"
        self.helpers.append(f"static int {name}(int value) {{ return {_number_for(side, parameter.kind, 'value')}; }}")
        return name

    def _convert_numbers(self, parameter: Parameter) -> str:
        name = parameter.name
        if parameter.kind.name == "errcode":
            count = "maxprocs" if self.function.parameter("maxprocs") else "numbers_sum(array_of_maxprocs, count)"
            if self.function.parameter("root"):
                self.always.append(f"if (code == MPI_ERR_SPAWN) results_convert_codes({name}, {self._at_root(count)});")
            return name
        length = self._length(parameter)
        if parameter.direction == "in":
            return f"numbers_for_native(&temporaries, {name}, {length}, {self._converter('native', parameter)})"
        self.before.append(f"int *{name}_ = numbers_prepare(&temporaries, {name}, {length});")
        self.on_success.append(f"numbers_for_mpich({name}, {name}_, {length}, {self._converter('mpich', parameter)});")
        return name + "_"

    def _convert_handle(self, parameter: Parameter) -> str:
        kind, name = parameter.kind, parameter.name
        if kind.struct == "request" and parameter.direction != "out":
            self._deliver_late_handles()
        if parameter.direction == "in":
            return _handle_for_native(kind, name)
        if parameter.direction == "out" and parameter.raw and self.function.parameter("request"):
            self.before.append(f"{kind.c_type} *{name}_ = handle_reserve_late({name});")
            self.always.append(f"if (code) handle_cancel_late({name}_);")
            return name + "_"
        if parameter.direction == "out":
            self.before.append(f"{kind.c_type} {name}_ = NULL;")
            self.always.append(f"if ({name}_) *{name} = handle_for_mpich({name}_);")
        else:
            self.before.append(f"{kind.c_type} {name}_ = {name} ? {_handle_for_native(kind, '*' + name)} : NULL;")
            self.always.append(f"if ({name}_ == {kind.null_handle}) *{name} = MPICH_{kind.null_handle[4:]};")
        return f"{name} ? &{name}_ : NULL"

    def _convert_handles(self, parameter: Parameter) -> str:
        kind, name, length = parameter.kind, parameter.name, self._length(parameter)
        if parameter.direction == "out":
            self.before.append(f"{kind.c_type} *{name}_ = handles_prepare(&temporaries, {name}, {length});")
            self.on_success.append(f"handles_for_mpich({name}, {name}_, {length});")
            return name + "_"
        self.before.append(f"{kind.c_type} *{name}_ = handles_for_native(&temporaries, {name}, {length});")
        if kind.struct == "request":
            self._deliver_late_handles()
        if kind.struct == "request" and parameter.direction == "inout":
            self.always.append(f"requests_update({name}, {name}_, {length});")
        return name + "_"

    def _deliver_late_handles(self) -> None:
        self.always.append("if (unlikely(handles_are_late)) handles_deliver_late();")

    def _convert_status(self, parameter: Parameter) -> str:
        name = parameter.name
        if parameter.is_array:
            self.before.append(f"MPI_Status *{name}_ = statuses_prepare(&temporaries, {name}, {parameter.length});")
            self.always.append(f"statuses_for_mpich({name}, {name}_, {parameter.length});")
            return name + "_"
        self.before.append(f"MPI_Status {name}_;")
        if parameter.direction == "out":
            self.always.append(f"if (!status_is_ignored({name})) status_for_mpich({name}, &{name}_);")
            return f"status_prepare({name}, &{name}_)"
        if parameter.direction == "inout":
            self.on_success.append(f"status_pack({name}, &{name}_);")
        return f"status_unpack({name}, &{name}_)"

    def _convert_address(self, parameter: Parameter) -> str:
        kind, name = parameter.kind.name, parameter.name
        if kind == "detached":
            self.on_success.append(f"results_convert_detached({name});")
        if kind == "attribute" and parameter.direction == "out":
            key = self.function.parameters[1].name
            self.on_success.append(f"if (*flag) results_convert_attribute(keyval_for_native({key}), {name});")
        # MPI_Get_address returns its location, so a constant such as MPI_IN_PLACE must keep MPICH's value there.
        return f"buffer_for_native({name})" if kind.endswith("buffer") and name != "location" else name

    def _convert_string(self, parameter: Parameter) -> str:
        name, limit = parameter.name, parameter.length or ""
        if limit not in mpich_values.shorter_strings():
            return name
        length = "resultlen" if self.function.parameter("resultlen") else "NULL"
        self.before.append(f"char {name}_[{limit}];")
        self.on_success.append(f'code = results_copy_string("{self.function.name}", {name}, MPICH_{limit[4:]}, '
                               f"{name}_, {length});")
        return f"{name} ? {name}_ : NULL"

    def _adapt_callbacks(self) -> None:
        kinds = [parameter.kind.name for parameter in self.function.parameters]
        first = kinds[0] if kinds else ""
        if first.startswith("MPI_User_function"):
            self.on_success.append(f"MPIX_Private_adapt_op(op_, user_reduce{'_large' * self.function.wide});")
        elif first.endswith("_errhandler_function"):
            invoker = "user_handle_file_error" if first.startswith("MPI_File") else "user_handle_error"
            self.on_success.append(f"MPIX_Private_adapt_errhandler(errhandler_, {invoker});")
        elif first.endswith("_copy_attr_function") or first == "MPI_Copy_function":
            kind = {"Type": "DATATYPE", "Win": "WINDOW"}.get(first.split("_")[1], "COMM")
            self.on_success.append(f"MPIX_Private_adapt_keyval(OBJECT_{kind}, {self.function.parameters[2].name}_, "
                                   "&user_keyval_invoker);")

    def body(self) -> list[str]:
        function = self.function
        if function.name.endswith(("_toint", "_fromint")):
            return [f"return {function.parameters[0].name};"]
        is_wrapped = WRAPPED.fullmatch(function.name)
        callee = "user_" + function.name[4:].lower() if is_wrapped else native_name(function)
        call = f"{callee}({', '.join(self.values)});"
        if "returns" in function.options:
            return ["return " + call]
        on_success = ["if (!code) {", *(f"    {line}" for line in self.on_success), "}"] if self.on_success else []
        lines = [*self.before, f"int code = {call}", *on_success, *self.always]
        if any("temporaries" in line for line in lines):
            lines = ["struct temporaries temporaries;", "temporaries_begin(&temporaries);", *lines,
                     "if (unlikely(temporaries.blocks)) scratch_blocks_free(temporaries.blocks);"]
        return [*lines, "return result_for_mpich(code);"]


def _definition(function: Function) -> list[str]:
    entry, name = MpichEntry(function), "translate_" + function.name
    declarations = [replace(each, kind=replace(each.kind, c_type=_mpich_type(each.kind))).declaration(function.wide)
                    for each in function.parameters] + ["..."] * ("variadic" in function.flags)
    result = "mpich_file" if function.return_type == "MPI_File" else function.return_type
    lines = [*entry.helpers,
             f"static {'int' if result in mpich_values.HANDLE_TYPES else result} {name}"
             f"({', '.join(declarations) or 'void'})",
             "{", *(f"    {line}" for line in entry.body()), "}", f"EXPORT_PROFILED({name}, {function.name});"]
    if match := re.fullmatch(r"(\w+)_(toint|fromint)", function.name):
        lines.append(f"EXPORT_PROFILED({name}, {match[1]}_{'c2f' if match[2] == 'toint' else 'f2c'});")
    return [*lines, ""]


def _extensions(names: set[str]) -> list[str]:
    """Those of MPICH's extensions that the table does not have."""
    refusal = 'error_for_mpich(MPIX_Private_raise("{}", MPI_ERR_UNSUPPORTED_OPERATION, "only MPICH has this"))'
    return [f"static int refuse_{name}(void) {{ return {refusal.format(name)}; }}\n"
            f"EXPORT_PROFILED(refuse_{name}, {name});" for name in REFUSED if name not in names]


def native_functions(chapters: list[Chapter]) -> str:
    includes = ["mpi.h", *(chapter.declared for chapter in chapters if chapter.declared)]
    return "\n".join(["#pragma once", "", *(f"#include <{name}>" for name in includes), "",
                      *(f"extern __typeof__(P{function.name}) {native_name(function)};"
                        for chapter in chapters for function in chapter.functions), ""])


def source(chapters: list[Chapter]) -> str:
    functions = [function for chapter in chapters for function in chapter.functions]
    lines = [*(f'#include "bindings/mpich/{name}.h"' for name in HEADERS), '#include "bindings/translation_support.h"',
             '#include "generated/mpich/native_functions.h"', "", *mpich_values.tables(), ""]
    for function in functions:
        if function.name not in WRITTEN_BY_HAND:
            lines += _definition(function)
    return "\n".join([*lines, *_extensions({function.name for function in functions}), ""])
