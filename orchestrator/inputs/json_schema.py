"""The JSON Schema of what may be written in a file: short forms included, Python objects not."""

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import PydanticOmit, core_schema

from mocu.inputs.schema import listed


class _OfFiles(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: object, error_info: str) -> JsonSchemaValue:
        raise PydanticOmit

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        described = super().function_before_schema(schema)
        if schema["function"]["function"] is listed and "items" in described:
            return {"anyOf": [described, described["items"]]}
        return described

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def definitions(tables: list[type[BaseModel]]) -> tuple[list[JsonSchemaValue], JsonSchemaValue]:
    """A reference to each of the tables, and the `$defs` that they refer to."""
    references, shared = models_json_schema(
        [(table, "validation") for table in tables], schema_generator=_OfFiles
    )
    return list(references.values()), shared["$defs"]
