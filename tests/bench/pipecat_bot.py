"""The baseline for `spoken_turn`: Pipecat's usual pipeline, with its own defaults.

It runs in an environment of its own, as Pipecat needs an older anthropic package than Ringback.
"""

import json
import sys
from pathlib import Path

import uvicorn
from anthropic import AsyncAnthropic
from fastapi import FastAPI, WebSocket
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.serializers.twilio import TwilioFrameSerializer
from pipecat.services.anthropic.llm import AnthropicLLMService
from pipecat.services.piper.tts import PiperTTSService
from pipecat.services.whisper.stt import WhisperSTTService
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams, FastAPIWebsocketTransport
from pipecat.workers.runner import WorkerRunner

given = json.loads(sys.argv[1])
voice = Path(given["voice"])
app = FastAPI()


@app.websocket("/twilio/media")
async def take_call(websocket: WebSocket):
    await websocket.accept()
    await websocket.receive_json()
    start = (await websocket.receive_json())["start"]
    # Hanging up by itself would call Twilio's API.
    no_hang_up = TwilioFrameSerializer.InputParams(auto_hang_up=False)
    line = FastAPIWebsocketParams(
        audio_in_enabled=True,
        audio_out_enabled=True,
        serializer=TwilioFrameSerializer(start["streamSid"], params=no_hang_up),
    )
    transport = FastAPIWebsocketTransport(websocket, line)
    hearing = WhisperSTTService.Settings(model=given["whisper"], initial_prompt=given["hints"])
    caller, assistant = LLMContextAggregatorPair(
        LLMContext(), user_params=LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
    )
    client = AsyncAnthropic(api_key=given["key"], base_url=given["model"])
    stages = [
        transport.input(),
        WhisperSTTService(device="cpu", compute_type="int8", settings=hearing),
        caller,
        AnthropicLLMService(api_key=given["key"], client=client),
        PiperTTSService(
            download_dir=voice.parent, settings=PiperTTSService.Settings(voice=voice.stem)
        ),
        transport.output(),
        assistant,
    ]
    rates = PipelineParams(audio_in_sample_rate=16000, audio_out_sample_rate=8000)
    worker = PipelineWorker(Pipeline(stages), params=rates)
    transport.add_event_handler("on_client_disconnected", lambda *_: worker.cancel())
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await runner.run()


uvicorn.run(app, fd=given["socket"], log_level="warning")
