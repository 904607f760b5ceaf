#!/usr/bin/env bash
# Runs one Apache Kafka broker for trying things out, until Ctrl-C. It makes topics on first use, and keeps nothing.
set -euo pipefail

broker=${KAFKA_BROKERS:-localhost:9092}
controller=${KAFKA_CONTROLLER:-localhost:9093}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

cat >"$folder/server.properties" <<PROPERTIES
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://$broker,CONTROLLER://$controller
controller.listener.names=CONTROLLER
controller.quorum.voters=1@$controller
log.dirs=$folder/data
num.partitions=4
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
PROPERTIES

kafka=$(dirname "$0")/../.tools/kafka
java=(java -Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$kafka/lib/*"
    -Dorg.slf4j.simpleLogger.defaultLogLevel=error -Dorg.slf4j.simpleLogger.showThreadName=false
    -Dorg.slf4j.simpleLogger.showLogName=false -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info)
# The tests leave this archive, which shortens the start.
[ ! -f "$kafka/classes.jsa" ] || java+=("-XX:SharedArchiveFile=$kafka/classes.jsa")

echo "Starting Kafka at $broker"
"${java[@]}" kafka.tools.StorageTool format --cluster-id=cG9seWJvbHQtdHV0b3JpYQ --config="$folder/server.properties" >/dev/null
# Java ends with 130 at Ctrl-C, which is how this is meant to end.
"${java[@]}" kafka.Kafka "$folder/server.properties" || [ $? = 130 ]
