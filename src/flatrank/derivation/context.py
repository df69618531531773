"""The analyses of one program that every step of a derivation shares."""

from flatrank.derivation.dataflow import Dataflow
from flatrank.derivation.normalisation import NameAllocator, inline_accumulators, normalise_blocks
from flatrank.derivation.statements import FunctionLibrary, StatementTranslator
from flatrank.derivation.value_types import INT, ValueType
from flatrank.stan import syntax
from flatrank.stan.program import StanProgram


class Context:
    def __init__(self, program: StanProgram) -> None:
        self.program = program
        self.inputs = program.data | program.parameters
        self.names = NameAllocator(program.tree)
        self.library = FunctionLibrary(program.tree, self.names)
        # `prefix` ends with the parameters; `body` is the transformed parameters and the model.
        self.prefix, body = normalise_blocks(program, self.names, program.tree.model)
        self.body = inline_accumulators(body)
        self.flow = Dataflow(self.prefix + self.body)
        self.translator = StatementTranslator(self.names, self.library, self.flow.statements)
        types = self.translator.expressions.types
        types.update({name: declaration.type for name, declaration in self.inputs.items()})
        for node in syntax.walk_nodes(*self.flow.statements):
            if isinstance(node, syntax.VariableDeclaration):
                types[node.name] = node.type
            elif isinstance(node, syntax.For) and isinstance(node.iterable, syntax.Slice):
                types[node.variable] = INT

    def get_type(self, expression: syntax.Expression) -> ValueType:
        return self.translator.expressions.translate_expression(expression).type

    def depends_on_parameters(self, *expressions: syntax.Node | None) -> bool:
        dependencies = self.flow.find_expression_dependencies(*expressions)
        return not dependencies.isdisjoint(self.program.parameters)
