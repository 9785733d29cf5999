"""SBML-qual, with its function terms interpreted by biodivine-aeon."""

from pathlib import Path
from xml.etree import ElementTree

from biodivine_aeon import BooleanNetwork

from mocu.errors import InputError, located
from mocu.inputs.logic import Atom, substitute
from mocu.inputs.logic_parser import Parser
from mocu.models.boolean_network.network import Majority, Network, Rule, always
from mocu.models.boolean_network.readers.names import Names

_QUAL = "{http://www.sbml.org/sbml/level3/version1/qual/version1}"


def read_sbml(path: Path, text: str) -> Network:
    with located(path):
        try:
            root = ElementTree.fromstring(text.lstrip())
        except ElementTree.ParseError as error:
            raise InputError(f"not valid XML: {error}.") from None
        genes = _alias_species(root)
        try:
            model = BooleanNetwork.from_sbml(ElementTree.tostring(root, encoding="unicode"))
        except RuntimeError as error:
            raise InputError(f"not valid SBML-qual: {error}") from None
        parser = Parser()
        rules = dict[str, Rule]()
        for alias, gene in genes.items():
            with located(f"species {gene!r}"):
                if (function := model.get_update_function(alias)) is not None:
                    rule = parser.parse(str(function.to_and_or_normal_form()))
                    rules[gene] = always(substitute(rule, lambda atom: Atom(genes[atom.name])))
                elif {model.get_variable_name(v) for v in model.predecessors(alias)} <= {alias}:
                    rules[gene] = Majority(gene, {})
                else:
                    raise InputError("it has regulators but no function. Give it a function term.")
        return Network.from_rules(rules)


def _alias_species(root: ElementTree.Element) -> dict[str, str]:
    """Give each species a plain name, as aeon rewrites and sorts names. Returns the real ones."""
    species = list(root.iter(f"{_QUAL}qualitativeSpecies"))
    if not species:
        raise InputError("there are no qualitative species: this is not SBML-qual.")
    names = Names()
    genes = dict[str, str]()
    for k, element in enumerate(species):
        identifier = element.get(f"{_QUAL}id", "")
        gene = (element.get(f"{_QUAL}name") or element.get("name") or identifier).strip()
        with located(f"species {gene!r}"):
            if (level := element.get(f"{_QUAL}maxLevel", "1").strip()) not in ("0", "1"):
                raise InputError(
                    f"it is multi-valued (maxLevel {level}), and only two-valued models can be "
                    "read. Booleanise the model first, for example in GINsim."
                )
            if gene in genes.values():
                raise InputError("two species have this name. Rename one.")
            genes[f"g{k}"] = names.add(gene, f"id {identifier}")
        element.set(f"{_QUAL}name", f"g{k}")
        element.set(f"{_QUAL}maxLevel", "1")
    return genes
