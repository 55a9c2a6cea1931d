"""Writes the modules mpi and mpi_f08 and their extensions. They hold only interfaces: the procedures are in C."""

from collections import defaultdict

from . import fortran_constants, fortran_signatures as signatures
from .parameter_kinds import Category
from .table import Chapter, Function, Parameter

ADDRESS = "integer(MPI_ADDRESS_KIND)"
NUMBERS = {"int": "integer", "double": "double precision", "MPI_Aint": ADDRESS,
           "MPI_Count": "integer(MPI_COUNT_KIND)", "MPI_Offset": "integer(MPI_OFFSET_KIND)"}
UNCHECKED = "type(*), dimension(*)"


def _callback_interfaces() -> dict[str, list[tuple[str, str]]]:
    """The arguments of each kind of callback, with their types."""
    state, ierror, pointer = ("extra_state", ADDRESS), ("ierror", "integer"), "type(C_PTR), value"
    datatype = ("datatype", "type(MPI_Datatype)")
    callbacks = {
        "MPI_Grequest_query_function": [state, ("status", "type(MPI_Status)"), ierror],
        "MPI_Grequest_free_function": [state, ierror],
        "MPI_Grequest_cancel_function": [state, ("complete", "logical"), ierror],
        "MPI_Datarep_extent_function": [datatype, ("extent", ADDRESS), state, ierror],
        "MPIX_Termination_function": [("cause", "integer"), ("origin", "integer"), ("status", "integer"), state]}
    for suffix, count in (("", "integer"), ("_c", NUMBERS["MPI_Count"])):
        callbacks["MPI_User_function" + suffix] = [("invec", pointer), ("inoutvec", pointer), ("len", count), datatype]
        callbacks["MPI_Datarep_conversion_function" + suffix] = [
            ("userbuf", pointer), datatype, ("count", count), ("filebuf", pointer),
            ("position", NUMBERS["MPI_Offset"]), state, ierror]
    for name, handle in (("Comm", "Comm"), ("Type", "Datatype"), ("Win", "Win")):
        head = [("handle", f"type(MPI_{handle})"), ("keyval", "integer")]
        callbacks[f"MPI_{name}_copy_attr_function"] = [
            *head, state, ("attribute_val_in", ADDRESS), ("attribute_val_out", ADDRESS), ("flag", "logical"), ierror]
        callbacks[f"MPI_{name}_delete_attr_function"] = [*head, ("attribute_val", ADDRESS), state, ierror]
    for name in ("Comm", "File", "Session", "Win"):
        callbacks[f"MPI_{name}_errhandler_function"] = [("handle", f"type(MPI_{name})"), ("error_code", "integer")]
    return callbacks


def _type(function: Function, parameter: Parameter, f08: bool) -> str:
    kind = parameter.kind
    if signatures.is_choice(parameter):
        return "type(*), dimension(..)" if f08 else UNCHECKED
    if signatures.is_text(parameter):
        return "character(*)"
    if kind.name in ("memory", "detached"):
        return "type(C_PTR)" if f08 else UNCHECKED
    if kind.name == "old_aint":
        return "integer"
    if kind.name in ("logical", "boolean"):
        return "logical"
    if kind.category is Category.ADDRESS:
        return "integer" if function.name in signatures.MPI_1 else ADDRESS
    if kind.category is Category.CALLBACK:
        return f"procedure({kind.name})" if f08 else "external"
    if kind.category is Category.NUMBER:
        return NUMBERS[kind.type(function.wide)]
    return f"type({kind.c_type})" if f08 else "integer"


def _shape(parameter: Parameter, f08: bool) -> str:
    if parameter.kind.category is Category.STATUS and not f08:
        return "(MPI_STATUS_SIZE, *)" if parameter.is_array else "(MPI_STATUS_SIZE)"
    shapes = {"range": "(3, *)", "argv": "(*)", "argvs": "(count, *)"}
    return shapes.get(parameter.kind.name, "(*)" if parameter.is_array else "")


def _declaration(function: Function, parameter: Parameter, f08: bool) -> list[str]:
    attributes = _type(function, parameter, f08)
    # Otherwise the compiler takes it that no later call can reach the variable.
    target = ", target" if signatures.is_kept(function, parameter) else ""
    if attributes == UNCHECKED:
        return [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {parameter.name}", f"{attributes}{target} :: {parameter.name}"]
    is_read = parameter.direction == "in" and parameter.kind.name != "buffer" and parameter.name != "location"
    if is_read and parameter.kind.category is not Category.CALLBACK:
        attributes += ", intent(in)"
    is_deferred = function.parameter("request") or function.parameter("win") or function.name.endswith("_begin")
    if f08 and signatures.is_choice(parameter) and is_deferred:
        attributes += ", asynchronous"
    return [f"{attributes}{target} :: {parameter.name}{_shape(parameter, f08)}"]


def _procedure(name: str, dummies: list[str], declarations: list[str], result: str = "") -> list[str]:
    word = "function" if result else "subroutine"
    return [f"{word} {name}({', '.join(dummies)})", "    import", *(f"    {line}" for line in declarations),
            *([f"    {result} :: {name}"] if result else []), f"end {word}"]


def _interface(function: Function, prefix: str, f08: bool) -> list[str]:
    arguments = signatures.arguments(function)
    dummies = [parameter.name for parameter in arguments]
    declarations = [line for parameter in arguments for line in _declaration(function, parameter, f08)]
    if signatures.has_ierror(function):
        dummies.append("ierror")
        attributes = "optional, intent(out)" if f08 else "intent(out)"
        declarations.append(f"integer, {attributes} :: ierror")
    return _procedure(prefix + signatures.specific_name(function, f08), dummies, declarations,
                      NUMBERS[function.return_type] if "returns" in function.options else "")


def _generics(functions: list[Function]) -> dict[str, list[Function]]:
    """A large-count form joins its plain one, unless the two are alike or differ only in a callback."""
    generics: dict[str, dict[tuple[str, ...], Function]] = defaultdict(dict)
    for function in functions:
        has_callback = any(parameter.kind.category is Category.CALLBACK for parameter in function.parameters)
        types = tuple(_type(function, parameter, True).replace("COUNT", "ADDRESS") for parameter in function.parameters)
        generics[function.name if has_callback else function.name.removesuffix("_c")].setdefault(types, function)
    return {name: list(forms.values()) for name, forms in generics.items()}


def _block(heading: str, procedures: list[list[str]]) -> list[str]:
    return [heading, *(f"    {line}" for procedure in procedures for line in procedure), "end interface"]


def _module(name: str, lines: list[str]) -> str:
    return f"module {name}\n" + "".join(f"    {line}\n" for line in lines) + "end module\n\n"


def _modules(name: str, body: list[str], extensions: list[str]) -> str:
    main = ["use exeunt_mpi_types", "use, intrinsic :: iso_c_binding, only: C_PTR", "implicit none", "private C_PTR",
            *body]
    extensions = extensions + [each.name for each in fortran_constants.constants() if each.name.startswith("MPIX_")]
    return _module(name, main) + _module(f"{name}_ext", [f"use {name}, only: {each}" for each in extensions])


def _select(chapters: list[Chapter], f08: bool, provisional: bool) -> list[Function]:
    return [function for function in signatures.functions(chapters)
            if signatures.exists(function, f08) and ("provisional" in function.flags) == provisional]


def _generic_blocks(generics: dict[str, list[Function]]) -> list[str]:
    return [line for name, forms in generics.items() for prefix in ("", "P")
            for line in _block(f"interface {prefix}{name}", [_interface(form, prefix, True) for form in forms])]


def mpi_modules(chapters: list[Chapter]) -> str:
    functions = _select(chapters, f08=False, provisional=False)
    interfaces = [_interface(function, prefix, False) for function in functions for prefix in ("", "P")]
    return _modules("mpi", fortran_constants.declarations(False) + _block("interface", interfaces),
                    [function.name for function in functions if function.name.startswith("MPIX_")])


def f08_modules(chapters: list[Chapter]) -> str:
    callbacks = _callback_interfaces()
    generics = _generics(_select(chapters, f08=True, provisional=False))
    body = fortran_constants.declarations(True) + _block("abstract interface", [
        _procedure(name, [dummy for dummy, _ in arguments], [f"{kind} :: {dummy}" for dummy, kind in arguments])
        for name, arguments in callbacks.items()])
    body += [f"procedure({kind}) :: {name}" for name, kind in fortran_constants.predefined_callbacks()
             if kind in callbacks]
    body += _generic_blocks(generics)
    extensions = [name for name in [*generics, *callbacks] if name.startswith("MPIX_")]
    provisional = _generic_blocks(_generics(_select(chapters, f08=True, provisional=True)))
    return (_modules("mpi_f08", body, extensions)
            + _module("mpi_f08_provisional", ["use exeunt_mpi_types", "implicit none", *provisional]))
