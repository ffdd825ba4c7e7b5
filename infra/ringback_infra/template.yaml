AWSTemplateFormatVersion: "2010-09-09"
Description: Ringback

Parameters:
  Name:
    Type: String
    Default: main
    AllowedPattern: "[a-z][a-z0-9]{0,15}"
  CodeKey:
    Type: String
    Default: ""
    Description: The bundle's key in the bucket. With none, the stack holds only the data.
  Runtime:
    Type: String
    Default: python3.13
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]

Conditions:
  IsRunning: !Not [!Equals [!Ref CodeKey, ""]]

Resources:

  # The data.

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ringback-${Name}
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: kind, AttributeType: S}
        - {AttributeName: id, AttributeType: S}
        - {AttributeName: main, AttributeType: S}
        - {AttributeName: side, AttributeType: S}
      KeySchema: [{AttributeName: kind, KeyType: HASH}, {AttributeName: id, KeyType: RANGE}]
      LocalSecondaryIndexes:
        - IndexName: main
          KeySchema: [{AttributeName: kind, KeyType: HASH}, {AttributeName: main, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: side
          KeySchema: [{AttributeName: kind, KeyType: HASH}, {AttributeName: side, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Sub ringback-${Name}-${AWS::AccountId}-${AWS::Region}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules: [{Prefix: files/, ExpirationInDays: 30, Status: Enabled}]

  # What functions and workers may do.

  StorePolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: IsRunning
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:ConditionCheckItem]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: dynamodb:Query
            Resource: [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/*"]
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
            Resource: !Sub ${Bucket.Arn}/bodies/*
          - Effect: Allow  # Without it, S3 says "denied" of what is merely missing.
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: sqs:SendMessage
            Resource:
              - !GetAtt CourierQueue.Arn
              - !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:ringback-${Name}-machine-*

  FunctionPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: IsRunning
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameters
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/ringback/${Name}/*
          - Effect: Allow
            Action: execute-api:ManageConnections
            Resource: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/live/*
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt TurnsQueue.Arn

  # Kept by a teardown, because IAM will not delete a policy that you have attached to someone.
  WorkerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: For a machine that runs ringback worker. It cannot read the PIN or any secret.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:ConditionCheckItem]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: dynamodb:Query
            Resource: [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/*"]
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
            Resource: [!Sub "${Bucket.Arn}/bodies/*", !Sub "${Bucket.Arn}/files/*"]
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:ringback-${Name}-courier
          - Effect: Allow
            Action: [sqs:CreateQueue, sqs:SendMessage, sqs:ReceiveMessage, sqs:DeleteMessage]
            Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:ringback-${Name}-machine-*
          - Effect: Allow
            Action: sqs:GetQueueAttributes
            Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:ringback-${Name}-dead-letters

  # The function behind the gateways.

  WebRole:
    Type: AWS::IAM::Role
    Condition: IsRunning
    DependsOn: WebLogs
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns: [!Ref StorePolicy, !Ref FunctionPolicy]
      Policies:
        - PolicyName: web
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/ringback-${Name}-web:*
              - Effect: Allow  # For enrolment, which never replaces a PIN.
                Action: ssm:PutParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/ringback/${Name}/pin
                Condition: {StringNotEquals: {ssm:Overwrite: "true"}}
              - Effect: Allow  # The page takes and hands out its chat's files, and drops each with its line.
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: !Sub ${Bucket.Arn}/files/*

  WebLogs:
    Type: AWS::Logs::LogGroup
    Condition: IsRunning
    Properties:
      LogGroupName: !Sub /aws/lambda/ringback-${Name}-web
      RetentionInDays: 14

  Web:
    Type: AWS::Lambda::Function
    Condition: IsRunning
    Properties:
      FunctionName: !Sub ringback-${Name}-web
      Handler: ringback_infra.functions.web.handle
      Role: !GetAtt WebRole.Arn
      Timeout: 29
      MemorySize: 1024
      Runtime: !Ref Runtime
      Architectures: [!Ref Architecture]
      Code: {S3Bucket: !Ref Bucket, S3Key: !Ref CodeKey}
      Environment:
        Variables: {RINGBACK_DEPLOYMENT: !Ref Name, RINGBACK_ACCOUNT: !Ref "AWS::AccountId"}

  WebIsCalled:
    Type: AWS::Lambda::Permission
    Condition: IsRunning
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Web
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${HttpApi}/*

  WebIsCalledForSockets:
    Type: AWS::Lambda::Permission
    Condition: IsRunning
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Web
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/*

  HttpApi:
    Type: AWS::ApiGatewayV2::Api
    Condition: IsRunning
    Properties:
      Name: !Sub ringback-${Name}
      ProtocolType: HTTP

  HttpIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Condition: IsRunning
    Properties:
      ApiId: !Ref HttpApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Web.Arn
      PayloadFormatVersion: "2.0"

  HttpRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: IsRunning
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: $default
      Target: !Sub integrations/${HttpIntegration}

  HttpStage:
    Type: AWS::ApiGatewayV2::Stage
    Condition: IsRunning
    Properties:
      ApiId: !Ref HttpApi
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings: {ThrottlingRateLimit: 10, ThrottlingBurstLimit: 50}

  SocketApi:
    Type: AWS::ApiGatewayV2::Api
    Condition: IsRunning
    Properties:
      Name: !Sub ringback-${Name}-sockets
      ProtocolType: WEBSOCKET
      RouteSelectionExpression: $request.body.route  # No frame has one, so all take $default.

  SocketIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Condition: IsRunning
    Properties:
      ApiId: !Ref SocketApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${Web.Arn}/invocations

  SocketOpens:
    Type: AWS::ApiGatewayV2::Route
    Condition: IsRunning
    Properties:
      ApiId: !Ref SocketApi
      RouteKey: $connect
      Target: !Sub integrations/${SocketIntegration}

  SocketFrames:
    Type: AWS::ApiGatewayV2::Route
    Condition: IsRunning
    Properties:
      ApiId: !Ref SocketApi
      RouteKey: $default
      Target: !Sub integrations/${SocketIntegration}

  SocketCloses:
    Type: AWS::ApiGatewayV2::Route
    Condition: IsRunning
    Properties:
      ApiId: !Ref SocketApi
      RouteKey: $disconnect
      Target: !Sub integrations/${SocketIntegration}

  SocketStage:
    Type: AWS::ApiGatewayV2::Stage
    Condition: IsRunning
    DependsOn: [SocketOpens, SocketFrames, SocketCloses]
    Properties:
      ApiId: !Ref SocketApi
      StageName: live
      AutoDeploy: true
      DefaultRouteSettings: {ThrottlingRateLimit: 100, ThrottlingBurstLimit: 200}
      RouteSettings:
        $connect: {ThrottlingRateLimit: 2, ThrottlingBurstLimit: 8}

  # The functions behind queues. A message stays hidden for six times its function's time limit.

  DeadLetters:
    Type: AWS::SQS::Queue
    Condition: IsRunning
    Properties:
      QueueName: !Sub ringback-${Name}-dead-letters
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 345600

  TurnsRole:
    Type: AWS::IAM::Role
    Condition: IsRunning
    DependsOn: TurnsLogs
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns: [!Ref StorePolicy, !Ref FunctionPolicy]
      Policies:
        - PolicyName: turns
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/ringback-${Name}-turns:*
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt TurnsQueue.Arn

  TurnsLogs:
    Type: AWS::Logs::LogGroup
    Condition: IsRunning
    Properties:
      LogGroupName: !Sub /aws/lambda/ringback-${Name}-turns
      RetentionInDays: 14

  Turns:
    Type: AWS::Lambda::Function
    Condition: IsRunning
    Properties:
      FunctionName: !Sub ringback-${Name}-turns
      Handler: ringback_infra.functions.turns.handle
      Role: !GetAtt TurnsRole.Arn
      RecursiveLoop: Allow
      Timeout: 300
      MemorySize: 1024
      Runtime: !Ref Runtime
      Architectures: [!Ref Architecture]
      Code: {S3Bucket: !Ref Bucket, S3Key: !Ref CodeKey}
      Environment:
        Variables: {RINGBACK_DEPLOYMENT: !Ref Name, RINGBACK_ACCOUNT: !Ref "AWS::AccountId"}

  TurnsQueue:
    Type: AWS::SQS::Queue
    Condition: IsRunning
    Properties:
      QueueName: !Sub ringback-${Name}-turns
      SqsManagedSseEnabled: true
      VisibilityTimeout: 1800
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 3}

  TurnsTrigger:
    Type: AWS::Lambda::EventSourceMapping
    Condition: IsRunning
    Properties:
      EventSourceArn: !GetAtt TurnsQueue.Arn
      FunctionName: !Ref Turns
      BatchSize: 1
      FunctionResponseTypes: [ReportBatchItemFailures]

  CourierRole:
    Type: AWS::IAM::Role
    Condition: IsRunning
    DependsOn: CourierLogs
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns: [!Ref StorePolicy, !Ref FunctionPolicy]
      Policies:
        - PolicyName: courier
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/ringback-${Name}-courier:*
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt CourierQueue.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: !Sub ${Bucket.Arn}/files/*

  CourierLogs:
    Type: AWS::Logs::LogGroup
    Condition: IsRunning
    Properties:
      LogGroupName: !Sub /aws/lambda/ringback-${Name}-courier
      RetentionInDays: 14

  Courier:
    Type: AWS::Lambda::Function
    Condition: IsRunning
    Properties:
      FunctionName: !Sub ringback-${Name}-courier
      Handler: ringback_infra.functions.courier.handle
      Role: !GetAtt CourierRole.Arn
      RecursiveLoop: Allow  # It wakes itself for each timer. Lambda would stop that at the 16th.
      Timeout: 300
      MemorySize: 512
      Runtime: !Ref Runtime
      Architectures: [!Ref Architecture]
      Code: {S3Bucket: !Ref Bucket, S3Key: !Ref CodeKey}
      Environment:
        Variables: {RINGBACK_DEPLOYMENT: !Ref Name, RINGBACK_ACCOUNT: !Ref "AWS::AccountId"}

  CourierQueue:
    Type: AWS::SQS::Queue
    Condition: IsRunning
    Properties:
      QueueName: !Sub ringback-${Name}-courier
      SqsManagedSseEnabled: true
      VisibilityTimeout: 1800
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 3}

  CourierTrigger:
    Type: AWS::Lambda::EventSourceMapping
    Condition: IsRunning
    Properties:
      EventSourceArn: !GetAtt CourierQueue.Arn
      FunctionName: !Ref Courier
      BatchSize: 1
      ScalingConfig: {MaximumConcurrency: 4}  # A new account may run only 10 functions at once.
      FunctionResponseTypes: [ReportBatchItemFailures]

  Sweep:
    Type: AWS::Events::Rule
    Condition: IsRunning
    Properties:
      ScheduleExpression: rate(1 minute)
      Targets: [{Id: courier, Arn: !GetAtt Courier.Arn}]

  CourierIsSwept:
    Type: AWS::Lambda::Permission
    Condition: IsRunning
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Courier
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Sweep.Arn

Outputs:
  PublicUrl:
    Condition: IsRunning
    Value: !GetAtt HttpApi.ApiEndpoint
  SocketUrl:
    Condition: IsRunning
    Value: !Sub ${SocketApi.ApiEndpoint}/live
  WorkerPolicy:
    Value: !Ref WorkerPolicy
