"""Writes the C functions that Fortran calls: convert, call the PMPI_ function, convert back."""

import re
from typing import Callable

from . import fortran_signatures as signatures
from .parameter_kinds import Category
from .table import Chapter, Function, Parameter

# These take only the address of their buffer, so an array section is not copied.
BY_ADDRESS = re.compile(r"MPI_(Get_address|Free_mem|Win_(create|attach|detach)|Buffer_attach|\w+_attach_buffer)(_c)?")
COMPLETES_WINDOW = re.compile(r"MPI_Win_(fence|complete|unlock\w*|flush\w*|free)")
READS_BUFFERS_AGAIN = re.compile(r"MPI_(Start|Pready)\w*")
# C's state argument is needed to reach Fortran's callbacks, so callbacks.c makes the call.
WRAPPED = re.compile(r"MPIX?_(Grequest_start|Register_datarep(_c)?|Termination_set_handler)")


class FortranEntry:
    """The statements of one entry point, gathered parameter by parameter."""

    def __init__(self, function: Function, f08: bool) -> None:
        self.function, self.f08 = function, f08
        self.before: list[str] = []
        self.on_success: list[str] = []
        self.always: list[str] = []
        self.is_wrapped = WRAPPED.fullmatch(function.name) is not None
        self.is_mpi_1 = function.name in signatures.MPI_1
        self.values = [self._convert(parameter) for parameter in function.parameters]
        self._adapt_callbacks()
        self._track_staging()

    def c_type(self, parameter: Parameter) -> str:
        kind = parameter.kind
        if signatures.is_choice(parameter):
            return "struct array_descriptor" if self.f08 else "void"
        if signatures.is_text(parameter):
            return "char"
        if kind.name == "old_aint":
            return "int"
        if kind.name in ("state", "attribute"):
            return "int" if self.is_mpi_1 else "MPI_Aint"
        return {Category.HANDLE: "int", Category.ADDRESS: "void", Category.CALLBACK: "fortran_procedure"}.get(
            kind.category, kind.type(self.function.wide))

    def _convert(self, parameter: Parameter) -> str:
        kind, name = parameter.kind, parameter.name
        if signatures.is_command_line(self.function, parameter):
            return "0"
        if signatures.is_text(parameter):
            return self._convert_text(parameter)
        if kind.category is Category.HANDLE:
            return self._convert_handles(parameter) if parameter.is_array else self._convert_handle(parameter)
        if kind.category is Category.ADDRESS:
            return self._convert_address(parameter)
        if kind.category is Category.STATUS:
            return f"abi_status({name})"
        if kind.category is Category.CALLBACK:
            return name if self.is_wrapped else f"({kind.c_type}){name}"
        return self._convert_number(parameter)

    def _convert_number(self, parameter: Parameter) -> str:
        kind, name = parameter.kind.name, parameter.name
        if kind in ("weight", "errcode"):
            return f"abi_integers({name})"
        if kind == "old_aint" and parameter.is_array:
            return f"addresses_for_c(&scratch, {name}, *{parameter.length})"
        if kind == "old_aint" and parameter.direction == "out":
            # Differences of addresses stay right when the upper bits are lost.
            self.before.append(f"MPI_Aint {name}_ = 0;")
            self.on_success.append(f"*{name} = (int){name}_;")
            return f"&{name}_"
        if kind == "range":
            return f"(int(*)[3]){name}"
        if kind == "index":
            self.before.append("*outcount = 0;" if parameter.is_array else f"*{name} = MPI_UNDEFINED;")
            self.always.append(f"indices_for_fortran({name}, {'*outcount' if parameter.is_array else 1});")
        if parameter.is_array or parameter.direction != "in":
            return name
        return "*" + name

    def _address_of(self, buffer: str) -> str:
        """mpi_f08 passes a descriptor, and the other bindings the address itself."""
        return f"abi_buffer({buffer}->base)" if self.f08 else f"abi_buffer({buffer})"

    def _at_root(self, value: str) -> str:
        """The arguments of a spawn mean nothing at other ranks."""
        return f"comm_is_root(*comm, *root) ? {value} : 0"

    def _convert_text(self, parameter: Parameter) -> str:
        name = parameter.name
        text = f"&scratch, {name}, {name}_length"
        if parameter.kind.name == "argvs":
            return self._at_root(f"argvs_for_c({text}, *count)")
        if parameter.kind.name == "argv":
            return self._at_root(f"strings_for_c({text}, {'-1' if name == 'argv' else '*count'}, 1)")
        if parameter.direction == "in":
            keeps_leading_blanks = self.function.name.endswith(("_set_name", "_string"))
            return f"string_for_c({text}, {'false' if keeps_leading_blanks else 'true'})"
        length = self.function.parameter(parameter.length)
        found = "*flag" if self.function.parameter("flag") else "1"
        room = f"*{length.name}" if length else parameter.length
        if length and length.direction == "inout":  # C counts the terminator, and 0 only asks for the length
            self.before += [f"int asked = {room};", f"{room} += asked > 0;"]
            self.always.append(f"{room} = code || !{found} ? asked : {room} - 1;")
            found += " && asked"
        self.before.append(f"char *{name}_ = scratch_allocate(&scratch, (MPI_Count){room} + 1, 1);")
        self.on_success.append(f"if ({found}) string_for_fortran({name}, {name}_length, {name}_);")
        return name + "_"

    def _convert_handle(self, parameter: Parameter) -> str:
        kind, name = parameter.kind, parameter.name
        if parameter.direction == "out" and parameter.raw:
            return f"stage_comm(&scratch, {name})"
        if parameter.direction == "out":
            self.before.append(f"{kind.c_type} {name}_ = {kind.null_handle};")
            after = self.always if kind.struct == "comm" else self.on_success
            after.append(f"*{name} = handle_for_fortran({name}_);")
            return f"&{name}_"
        self.before.append(f"{kind.c_type} {name}_ = handle_for_c(*{name});")
        if kind.struct == "request":
            self._follow_requests(parameter, f"&{name}_", "1")
        elif parameter.direction != "in":
            self.always.append(f"if ({name}_ == {kind.null_handle}) *{name} = handle_for_fortran({name}_);")
        return f"{name}_" if parameter.direction == "in" else f"&{name}_"

    def _convert_handles(self, parameter: Parameter) -> str:
        name, declared = parameter.name, f"{parameter.kind.c_type} *{parameter.name}_"
        count = f"*{parameter.length}"
        if not self.function.parameter(parameter.length):
            count = f"comm_count_{parameter.length}(*comm)"
        if name == "sendtypes":
            count = f"{self._address_of('sendbuf')} == MPI_IN_PLACE ? 0 : {count}"
        elif self.function.parameter("root"):
            count = self._at_root(count)
        if parameter.direction == "out":
            self.before.append(f"{declared} = scratch_allocate(&scratch, {count}, sizeof *{name}_);")
            self.on_success.append(f"handles_for_fortran({name}, {name}_, {count});")
        else:
            self.before.append(f"{declared} = handles_for_c(&scratch, {name}, {count});")
        if parameter.kind.struct == "request":
            self._follow_requests(parameter, name + "_", count)
        return name + "_"

    def _follow_requests(self, parameter: Parameter, handles: str, count: str) -> None:
        if READS_BUFFERS_AGAIN.fullmatch(self.function.name):
            self.before.append(f"staging_before_start({parameter.name}, {count});")
            return
        if parameter.direction == "free":
            self.before.append(f"staging_before_request_free(*{parameter.name});")
        self.always.append(f"staging_after_completion({parameter.name}, {handles}, {count});")

    def _convert_address(self, parameter: Parameter) -> str:
        kind, name = parameter.kind.name, parameter.name
        if signatures.is_choice(parameter):
            if not self.f08 or BY_ADDRESS.fullmatch(self.function.name):
                return self._address_of(name)
            if signatures.is_kept(self.function, parameter):
                return f"lasting_address({name})"
            return f"stage_section(&scratch, {name}, {str(kind == 'buffer').lower()})"
        if kind == "attribute":
            return self._convert_attribute(parameter)
        if kind == "state" and self.function.name == "MPI_Grequest_start":
            return name
        if kind == "state":
            return f"*{name}" if self.is_wrapped else f"(void *)(MPI_Aint)*{name}"
        return "&(void *){NULL}" if kind == "detached" and not self.f08 else name

    def _convert_attribute(self, parameter: Parameter) -> str:
        name, (owner, key, *_) = parameter.name, self.function.parameters
        place = f"OBJECT_{owner.kind.struct.upper()}, {owner.name}_, *{key.name}"
        if parameter.direction == "out":
            self.on_success.append(f"if (*flag) *{name} = abi_read_attribute({place});")
            return "&(void *){NULL}"
        form = "integer" if self.is_mpi_1 else "address"
        self.on_success.append(f"abi_reform_attribute({place}, "
                               f"(struct attribute_value){{ATTRIBUTE_{form.upper()}, .{form} = *{name}}});")
        return f"(void *)(MPI_Aint)*{name}"

    def _adapt_callbacks(self) -> None:
        name = self.function.name
        if name.startswith("MPI_Op_create"):
            self.on_success.append(f"abi_adapt_op(op_, {str(self.function.wide).lower()});")
        elif name.endswith("_create_errhandler") or name == "MPI_Errhandler_create":
            self.on_success.append("abi_adapt_errhandler(errhandler_);")
        elif name.endswith("_create_keyval") or name == "MPI_Keyval_create":
            kind = {"Type": "DATATYPE", "Win": "WINDOW"}.get(name.split("_")[1], "COMM")
            self.on_success.append(f"abi_adapt_keyval(OBJECT_{kind}, *{self.function.parameters[2].name}, "
                                   f"&callback_keyval_{'integer' if self.is_mpi_1 else 'address'});")

    def _track_staging(self) -> None:
        function = self.function
        if COMPLETES_WINDOW.fullmatch(function.name):
            rank = "*rank" if function.parameter("rank") else "MPI_ANY_SOURCE"
            self.on_success.append(f"staging_after_window_sync(*win, {rank});")
        if not any(value.startswith("stage_") for value in self.values):
            return
        if function.parameter("request"):
            self.on_success.append("if (scratch.staged) staging_attach(&scratch, *request, 0);")
        elif function.parameter("win"):
            self.on_success.append("if (scratch.staged) staging_attach(&scratch, *win, *target_rank);")
        self.always.append("if (scratch.staged) staging_finish(&scratch);")

    def body(self) -> list[str]:
        name = self.function.name
        callee = "callback_" + name.split("_", 1)[1].lower() if self.is_wrapped else "P" + name
        call = f"{callee}({', '.join(self.values)});"
        if not signatures.has_ierror(self.function):
            return [("return " if "returns" in self.function.options else "") + call]
        on_success = ["if (!code) {", *(f"    {line}" for line in self.on_success), "}"] if self.on_success else []
        lines = [*self.before, f"int code = {call}", *on_success, *self.always, "if (ierror) *ierror = code;"]
        if any("scratch" in line for line in lines):
            return ["struct call_scratch scratch = {0};", *lines,
                    "if (scratch.blocks) scratch_blocks_free(scratch.blocks);"]
        return lines

    def definition(self) -> tuple[str, str]:
        """The result type, and all that follows the name."""
        arguments = signatures.arguments(self.function)
        parameters = [f"{self.c_type(parameter)} *{parameter.name}" for parameter in arguments]
        if signatures.has_ierror(self.function):
            parameters.append("int *ierror")
        parameters += [f"size_t {parameter.name}_length" for parameter in arguments if signatures.is_text(parameter)]
        body = "".join(f"    {line}\n" for line in self.body())
        return (self.function.return_type if "returns" in self.function.options else "void",
                f"({', '.join(parameters) or 'void'})\n{{\n{body}}}")


def standard_symbols(function: Function, f08: bool) -> list[str]:
    """The first is the profiling name."""
    symbol = signatures.specific_name(function, f08).lower() + "_"
    return ["p" + symbol, symbol]


def _definitions(function: Function, symbols: Callable[[Function, bool], list[str]]) -> list[str]:
    lines = []
    defined: dict[tuple[str, str], str] = {}
    for f08 in (form for form in (False, True) if signatures.exists(function, form)):
        names = symbols(function, f08)
        definition = FortranEntry(function, f08).definition()
        if definition not in defined:
            defined[definition] = names.pop(0)
            lines.append(f"EXPORTED {definition[0]} {defined[definition]}{definition[1]}")
        lines += [f"ALIAS({name}, {defined[definition]});" for name in names]
    return lines


def source(chapters: list[Chapter], symbols: Callable[[Function, bool], list[str]] = standard_symbols) -> str:
    lines = [f'#include "bindings/fortran/{name}.h"' for name in ("array_lengths", "callbacks", "staging")] + [""]
    for function in signatures.functions(chapters):
        lines += _definitions(function, symbols)
    return "\n".join(lines) + "\n"
