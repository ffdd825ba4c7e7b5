"""Stands in for CloudFormation. moto's skips the gateways, and ignores conditions in an update.

It works out the real template, makes its table, bucket and queues in moto, and keeps the rest for
the other stand-ins to follow.
"""

import json
import re
from xml.sax.saxutils import escape

from botocore import xform_name
from cfnlint.decode import cfn_yaml

from ringback_local.demo.fakes.wire import PUBLIC_URL
from tests.support.aws.permissions import ACCOUNT, REGION, arn

PSEUDO = {"AWS::AccountId": ACCOUNT, "AWS::Region": REGION, "AWS::Partition": "aws"}


class Refusal(Exception):
    pass


class Template:
    def __init__(self, text, parameters, socket_endpoint="wss://sockets.example.test"):
        self.source, self.socket_endpoint = cfn_yaml.loads(text), socket_endpoint
        defaults = {name: each["Default"] for name, each in self.source["Parameters"].items()}
        self.values = PSEUDO | defaults | parameters
        self.resources = self.resolve(self.in_force("Resources"))
        outputs = self.resolve(self.in_force("Outputs"))
        self.outputs = {name: each["Value"] for name, each in outputs.items()}

    def of_type(self, kind):
        return {
            n: r["Properties"] for n, r in self.resources.items() if r["Type"] == f"AWS::{kind}"
        }

    def statements_of(self, name):
        """For a role or a managed policy."""
        found = self.resources[name]["Properties"]
        policies = [found] if "PolicyDocument" in found else found["Policies"]
        own = [each for policy in policies for each in policy["PolicyDocument"]["Statement"]]
        return own + [
            s for other in found.get("ManagedPolicyArns", ()) for s in self.statements_of(other)
        ]

    def in_force(self, section):
        conditions = self.source["Conditions"]
        return {
            name: each
            for name, each in self.source[section].items()
            if "Condition" not in each or self.resolve(conditions[each["Condition"]])
        }

    def resolve(self, value):
        match value:
            case {"Ref": name}:
                return self.look_up(name)
            case {"Fn::GetAtt": path}:
                return self.look_up(*path)
            case {"Fn::Sub": text}:
                return re.sub(r"\$\{(.+?)}", lambda found: self.look_up(*found[1].split(".")), text)
            case {"Fn::Not": [inner]}:
                return not self.resolve(inner)
            case {"Fn::Equals": [left, right]}:
                return self.resolve(left) == self.resolve(right)
            case dict():
                return {str(key): self.resolve(each) for key, each in value.items()}
            case list():
                return [self.resolve(each) for each in value]
        return value

    def look_up(self, name, attribute=None):
        if name in self.values:
            return self.values[name]
        properties = self.in_force("Resources")[name]["Properties"]
        if attribute == "ApiEndpoint":
            return PUBLIC_URL if properties["ProtocolType"] == "HTTP" else self.socket_endpoint
        if "BucketName" in properties:
            return ("arn:aws:s3:::" if attribute else "") + self.resolve(properties["BucketName"])
        if "TableName" in properties:
            return arn("dynamodb", f"table/{self.resolve(properties['TableName'])}")
        if "QueueName" in properties:
            return arn("sqs", self.resolve(properties["QueueName"]))
        return name


class CloudFormation:
    def __init__(self, account):
        self.account = account
        self.template = self.status = None
        self.events = []
        self.failing = None
        """A resource that cannot be made, or deleted."""

    def answer(self, exchange):
        form = exchange.payload()
        action = form["Action"]
        try:
            if self.status is None and action != "CreateStack":
                raise Refusal(f"Stack with id {form['StackName']} does not exist")
            result = as_xml(getattr(self, xform_name(action))(form) or {})
            status, xml = 200, f"<R><{action}Result>{result}</{action}Result></R>"
        except Refusal as refusal:
            error = {"Error": {"Code": "ValidationError", "Message": str(refusal)}}
            status, xml = 400, as_xml({"ErrorResponse": error})
        exchange.reply(status, xml.encode(), {"Content-Type": "text/xml"})

    def create_stack(self, form):
        if self.status:
            raise Refusal("it already exists")
        self.change_to(self.template_in(form), "CREATE_COMPLETE", "ROLLBACK_COMPLETE")

    def update_stack(self, form):
        if self.status == "ROLLBACK_COMPLETE":
            raise Refusal("it is in ROLLBACK_COMPLETE state and can not be updated")
        if (template := self.template_in(form)).resources == self.template.resources:
            raise Refusal("No updates are to be performed.")
        self.change_to(template, "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE")

    def delete_stack(self, _form):
        self.remove(keeping={})
        self.template, self.status, self.events = None, None, []

    def describe_stacks(self, _form):
        outputs = self.template.outputs.items() if self.template else ()
        listed = [{"OutputKey": name, "OutputValue": value} for name, value in outputs]
        return {"Stacks": [{"StackStatus": self.status, "Outputs": listed}]}

    def describe_stack_events(self, _form):
        return {"StackEvents": self.events[::-1]}

    def template_in(self, form):
        if form.get("Capabilities.member.1") != "CAPABILITY_IAM":
            raise Refusal("Requires capabilities : [CAPABILITY_IAM]")
        if len(form["TemplateBody"].encode()) > 51_200:
            raise Refusal("the template is too long")
        keys = [name for name in form if name.endswith(".ParameterKey")]
        given = {form[key]: form[key.removesuffix("Key") + "Value"] for key in keys}
        return Template(form["TemplateBody"], given, self.account.url.replace("http", "ws"))

    def change_to(self, template, done, undone):
        before = self.template.resources if self.template else {}
        new = {name: each for name, each in template.resources.items() if name not in before}
        if self.failing in new:
            self.note(self.failing, "CREATE_FAILED", "not authorized to perform: iam:CreateRole")
            self.note("Other", "CREATE_FAILED", "Resource creation cancelled")
            self.status = undone
            return
        for name, each in new.items():
            self.create(each["Type"], each["Properties"])
            self.note(name, "CREATE_COMPLETE")
        if self.failing in before.keys() - template.resources.keys():
            self.note(self.failing, "DELETE_FAILED", "not authorized to perform: iam:DeleteRole")
        self.remove(keeping=template.resources)
        self.template, self.status = template, done

    def create(self, kind, properties):
        client = self.account.client
        match kind:
            case "AWS::DynamoDB::Table":
                client("dynamodb").create_table(**properties)
            case "AWS::S3::Bucket":
                where = {"LocationConstraint": REGION}
                client("s3").create_bucket(
                    Bucket=properties["BucketName"], CreateBucketConfiguration=where
                )
            case "AWS::SQS::Queue":
                attributes = {
                    name: json.dumps(properties[name])
                    for name in ("VisibilityTimeout", "RedrivePolicy")
                    if name in properties
                }
                client("sqs").create_queue(QueueName=properties["QueueName"], Attributes=attributes)
            case "AWS::Lambda::Function":
                code = properties["Code"]
                client("s3").get_object(
                    Bucket=code["S3Bucket"], Key=code["S3Key"], Range="bytes=0-1"
                )

    def remove(self, keeping):
        for name, each in self.template.of_type("SQS::Queue").items() if self.template else ():
            if name not in keeping:
                self.account.client("sqs").delete_queue(QueueUrl=each["QueueName"])
                self.note(name, "DELETE_COMPLETE")

    def note(self, resource, status, reason=""):
        event = {"LogicalResourceId": resource, "ResourceStatus": status}
        self.events.append(event | {"EventId": len(self.events), "ResourceStatusReason": reason})


def as_xml(value):
    if isinstance(value, dict):
        return "".join(f"<{name}>{as_xml(each)}</{name}>" for name, each in value.items())
    if isinstance(value, list):
        return "".join(as_xml({"member": each}) for each in value)
    return escape(str(value))
