"""Hosts Ringback on AWS: the Lambda functions, the DynamoDB store, and the code to deploy them."""
