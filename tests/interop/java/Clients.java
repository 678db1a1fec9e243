import com.alibaba.fastjson.*;
import java.io.*;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.*;
import org.apache.rocketmq.acl.common.*;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.*;
import org.apache.rocketmq.client.consumer.listener.*;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.exception.*;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.client.producer.*;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.*;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.exception.*;

/** RocketMQ's own clients, told what to do by one JSON object on each line. Compiles against 4.9 and 5. */
public class Clients {
    record Member(String topic, List<Object> deliveries, Callable<Collection<MessageQueue>> queues, Runnable stop) {}

    static final Map<String, TransactionMQProducer> producers = new HashMap<>();
    static final Map<String, Member> consumers = new HashMap<>();
    static final ByteArrayOutputStream printed = new ByteArrayOutputStream();

    public static void main(String[] arguments) throws Exception {
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(new PrintStream(printed, true, StandardCharsets.UTF_8));
        System.setErr(System.out);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            Object result;
            try {
                result = obey(JSON.parseObject(line));
            } catch (Throwable error) {
                result = Map.of("error", describe(error));
            }
            out.println(JSON.toJSONString(result));
        }
        Runtime.getRuntime().halt(0);
    }

    static Object obey(JSONObject o) throws Exception {
        String name = o.getString("name");
        switch (o.getString("command")) {
            case "producer add" -> addProducer(name, o);
            case "producer createTopic" -> DefaultMQProducer.class // gone in 5, hence by name
                .getMethod("createTopic", String.class, String.class, int.class)
                .invoke(producers.get(name), "TBW102", o.getString("topic"), o.getIntValue("queues"));
            case "consumer add" -> consumers.put(name, o.getBooleanValue("lite") ? litePull(o) : push(o));
            case "producer stop" -> producers.remove(name).shutdown();
            case "consumer stop" -> consumers.remove(name).stop.run();
            case "send" -> { return send(o); }
            case "request" -> { return request(o); }
            case "api" -> { return api(o); }
            case "show consumer" -> { return show(consumers.get(name)); }
            case "mqadmin" -> { return mqadmin(o.getJSONArray("words").toArray(new String[0])); }
            case "reset" -> {
                consumers.values().parallelStream().forEach(member -> member.stop.run());
                producers.values().parallelStream().forEach(TransactionMQProducer::shutdown);
                consumers.clear();
                producers.clear();
            }
            default -> throw new IllegalArgumentException(o.getString("command"));
        }
        return Map.of();
    }

    static Map<String, Object> describe(Throwable error) {
        int code = -1;
        if (error instanceof MQClientException e) code = e.getResponseCode();
        if (error instanceof MQBrokerException e) code = e.getResponseCode();
        if (error instanceof RemotingConnectException) code = 10001;
        if (error instanceof RemotingTimeoutException || error instanceof RemotingTooMuchRequestException) code = 10002;
        return Map.of("code", code, "message", error + (error.getCause() == null ? "" : " " + error.getCause()));
    }

    static RPCHook login(JSONObject o) {
        JSONObject settings = settings(o);
        if (!settings.containsKey("accessKey")) return null;
        return new AclClientRPCHook(new SessionCredentials(settings.getString("accessKey"), settings.getString("secretKey")));
    }

    static JSONObject settings(JSONObject o) {
        return o.containsKey("settings") ? o.getJSONObject("settings") : new JSONObject();
    }

    @SuppressWarnings({"unchecked", "rawtypes"})
    static void configure(ClientConfig client, String name, JSONObject o) throws Exception {
        client.setNamesrvAddr(Objects.requireNonNull(o.getString("namesrv")));
        client.setClientIP("127.0.0.1");
        client.setInstanceName(name);
        for (Method setter : client.getClass().getMethods()) {
            for (var setting : settings(o).entrySet()) {
                if (!setter.getName().equalsIgnoreCase("set" + setting.getKey()) && !setter.getName().equals(setting.getKey())) continue;
                Class type = setter.getParameterTypes()[0];
                String text = setting.getValue().toString();
                if (type == boolean.class) setter.invoke(client, Boolean.valueOf(text));
                else setter.invoke(client, type.isEnum() ? Enum.valueOf(type, text) : type == String.class ? text : Integer.valueOf(text));
            }
        }
        // As if in a process of its own: clients with one id would otherwise share their connections.
        MQClientManager.getInstance().removeClientFactory(client.buildMQClientId());
    }

    static TransactionMQProducer addProducer(String name, JSONObject o) throws Exception {
        TransactionMQProducer producer = new TransactionMQProducer(null, name, login(o), o.getBooleanValue("traced"), null);
        configure(producer, name, o);
        producer.setTransactionListener(new TransactionListener() {
            public LocalTransactionState executeLocalTransaction(Message message, Object decision) {
                if (message.getProperty("takes") != null) LockSupport.parkNanos(Long.parseLong(message.getProperty("takes")) * 1_000_000);
                return state(decision);
            }
            public LocalTransactionState checkLocalTransaction(MessageExt message) { return state(message.getProperty("onCheck")); }
        });
        producer.start();
        producers.put(name, producer);
        Thread.sleep(300); // its first poll of routes, 10 ms after the start, should not race the first send
        return producer;
    }

    static LocalTransactionState state(Object decision) {
        return LocalTransactionState.valueOf(decision.equals("unknown") ? "UNKNOW" : decision.toString().toUpperCase() + "_MESSAGE");
    }

    static Message compose(JSONObject o, int number) {
        byte[] body = (o.getString("body") == null ? "message " + number : o.getString("body")).getBytes(StandardCharsets.UTF_8);
        Message message = new Message(o.getString("topic"), o.get("size") == null ? body : new byte[o.getIntValue("size")]);
        if (o.get("tag") != null) message.setTags(o.getString("tag"));
        if (o.get("key") != null) message.setKeys(o.getString("key").replace("{n}", "" + number));
        if (o.get("delay") != null) message.setDelayTimeLevel(o.getIntValue("delay"));
        for (Object pair : o.getJSONArray("properties")) {
            MessageAccessor.putProperty(message, ((JSONArray) pair).getString(0), ((JSONArray) pair).getString(1).replace("{n}", "" + number));
        }
        return message;
    }

    static Object send(JSONObject o) throws Exception {
        String name = Objects.requireNonNullElse(o.getString("sender"), "default");
        TransactionMQProducer producer = producers.containsKey(name) ? producers.get(name) : addProducer(name, o);
        Map<String, Integer> sent = new ConcurrentSkipListMap<>(), statuses = new ConcurrentSkipListMap<>();
        List<Object> errors = new Vector<>(), ids = new Vector<>(), offsetIds = new Vector<>();
        List<Message> messages = new ArrayList<>();
        for (int number = 0; number < o.getIntValue("count"); number++) messages.add(compose(o, number));
        boolean batch = o.getBooleanValue("batch");
        ExecutorService threads = Executors.newFixedThreadPool(Math.max(o.getIntValue("threads"), 1));
        Executor senders = o.get("threads") == null ? Runnable::run : threads; // each thread has its own round robin
        for (Message message : batch ? messages.subList(0, 1) : messages) senders.execute(() -> {
            try {
                SendResult result = batch ? producer.send(messages) : sendOne(producer, message, o);
                if (result == null) return;
                sent.merge(label(result.getMessageQueue()), batch ? messages.size() : 1, Integer::sum);
                statuses.merge(result.getSendStatus().name(), batch ? messages.size() : 1, Integer::sum);
                ids.add(result.getMsgId());
                offsetIds.add(result.getOffsetMsgId());
            } catch (Exception error) {
                errors.add(describe(error));
            }
        });
        threads.shutdown();
        threads.awaitTermination(1, TimeUnit.HOURS);
        return Map.of("sent", sent, "statuses", statuses, "errors", errors, "ids", ids, "offsetIds", offsetIds);
    }

    static SendResult sendOne(TransactionMQProducer producer, Message message, JSONObject o) throws Exception {
        if (o.get("transaction") != null) {
            message.putUserProperty("onCheck", o.getString("on_check"));
            if (o.get("takes") != null) message.putUserProperty("takes", o.getString("takes"));
            return producer.sendMessageInTransaction(message, o.getString("transaction"));
        }
        if (o.get("sharding_key") != null) return producer.send(message, new SelectMessageQueueByHash(), o.getString("sharding_key"));
        if ("oneway".equals(o.get("mode"))) {
            producer.sendOneway(message);
            return null;
        }
        if (!"async".equals(o.get("mode"))) return producer.send(message);
        CompletableFuture<SendResult> answer = new CompletableFuture<>();
        producer.send(message, new SendCallback() {
            public void onSuccess(SendResult result) { answer.complete(result); }
            public void onException(Throwable error) { answer.completeExceptionally(error); }
        });
        return answer.get();
    }

    static Object request(JSONObject o) throws Exception {
        Message question = new Message(o.getString("topic"), o.getString("body").getBytes(StandardCharsets.UTF_8));
        Message reply = producers.get(o.getString("sender")).request(question, o.getLongValue("timeout"));
        return Map.of("body", new String(reply.getBody(), StandardCharsets.UTF_8), "properties", reply.getProperties());
    }

    static void reply(TransactionMQProducer producer, MessageExt question) {
        try {
            producer.send(MessageUtil.createReplyMessage(question, ("re: " + new String(question.getBody())).getBytes()));
        } catch (Exception error) {
            throw new RuntimeException(error);
        }
    }

    /** A method of MQClientAPIImpl, as the dashboard calls them. Its result is in fastjson's dialect, hence text. */
    static Object api(JSONObject o) throws Exception {
        Object api = producers.get(o.getString("sender")).getDefaultMQProducerImpl().getMqClientFactory().getMQClientAPIImpl();
        Method method = Arrays.stream(api.getClass().getMethods()).filter(m -> m.getName().equals(o.getString("method"))).findFirst().get();
        Object[] values = new Object[method.getParameterCount()];
        for (int at = 0; at < values.length; at++) values[at] = o.getJSONArray("values").getObject(at, method.getParameterTypes()[at]);
        return Map.of("result", JSON.toJSONString(method.invoke(api, values)));
    }

    static String label(MessageQueue queue) {
        return queue.getBrokerName() + ":" + queue.getQueueId();
    }

    static MessageSelector filter(JSONObject o) {
        if (o.get("sql") != null) return MessageSelector.bySql(o.getString("sql"));
        return MessageSelector.byTag(Objects.requireNonNullElse(o.getString("tags"), "*"));
    }

    static void hangIfTold(JSONObject o, MessageExt message) {
        if (o.get("hang_keys") instanceof List<?> keys && keys.contains(message.getKeys())) new Semaphore(0).acquireUninterruptibly();
    }

    static boolean fails(JSONObject o, MessageExt message) {
        return o.getDoubleValue("fail_rate") == 1 || o.get("fail_keys") instanceof List<?> keys && keys.contains(message.getKeys());
    }

    static void takeTime(JSONObject o) {
        java.util.concurrent.locks.LockSupport.parkNanos(o.getLongValue("takes") * 1_000_000);
    }

    static void note(List<Object> deliveries, List<MessageExt> messages) {
        for (MessageExt m : messages) {
            String body = new String(m.getBody(), 0, Math.min(m.getBody().length, 40), StandardCharsets.UTF_8);
            deliveries.add(Map.of("topic", m.getTopic(), "body", body, "size", m.getBody().length, "retry", m.getReconsumeTimes()));
        }
    }

    static Member push(JSONObject o) throws Exception {
        var consumer = new DefaultMQPushConsumer(o.getString("group"), login(o), new AllocateMessageQueueAveragely(), o.getBooleanValue("traced"), null);
        configure(consumer, o.getString("name"), o);
        String topic = o.getJSONArray("topics").getString(0);
        List<Object> deliveries = new CopyOnWriteArrayList<>();
        consumer.subscribe(topic, filter(o));
        if (o.getBooleanValue("orderly")) {
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
                hangIfTold(o, messages.get(0));
                takeTime(o);
                note(deliveries, messages);
                return fails(o, messages.get(0)) ? ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT : ConsumeOrderlyStatus.SUCCESS;
            });
        } else {
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
                hangIfTold(o, messages.get(0));
                takeTime(o);
                note(deliveries, messages);
                if (o.get("replies_from") != null) reply(producers.get(o.getString("replies_from")), messages.get(0));
                return fails(o, messages.get(0)) ? ConsumeConcurrentlyStatus.RECONSUME_LATER : ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            });
        }
        consumer.start();
        var owned = consumer.getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable();
        return new Member(topic, deliveries, owned::keySet, consumer::shutdown);
    }

    static Member litePull(JSONObject o) throws Exception {
        var consumer = new DefaultLitePullConsumer(o.getString("group"), login(o));
        configure(consumer, o.getString("name"), o);
        String topic = o.getJSONArray("topics").getString(0);
        List<Object> deliveries = new CopyOnWriteArrayList<>();
        consumer.subscribe(topic, filter(o));
        consumer.start();
        Thread poller = new Thread(() -> {
            while (consumer.isRunning()) note(deliveries, consumer.poll(100));
        });
        poller.setDaemon(true);
        poller.start();
        return new Member(topic, deliveries, List::of, consumer::shutdown);
    }

    static Object show(Member member) throws Exception {
        var queues = member.queues.call().stream().filter(queue -> queue.getTopic().equals(member.topic)).sorted();
        List<Object> deliveries = List.copyOf(member.deliveries);
        return Map.of("queues", queues.map(Clients::label).toList(), "received", deliveries.size(), "deliveries", deliveries);
    }

    static Object mqadmin(String[] words) throws Exception {
        printed.reset();
        Class<?> startup = Class.forName("org.apache.rocketmq.tools.command.MQAdminStartup");
        // Some subcommands keep a client that they have shut down. Their list has another name in 5.x.
        var subcommands = Arrays.stream(startup.getDeclaredFields()).filter(it -> it.getType() == List.class).findAny().get();
        subcommands.setAccessible(true);
        ((List<?>) subcommands.get(null)).clear();
        startup.getMethod("main", String[].class).invoke(null, (Object) words);
        String output = printed.toString(StandardCharsets.UTF_8);
        if (!output.contains("\tat org.apache.rocketmq")) return Map.of("output", output);
        Matcher refusal = Pattern.compile("CODE: (\\d+) +DESC: (.*?)( BROKER: .*)?\n").matcher(output);
        boolean coded = refusal.find();
        return Map.of("error", Map.of("code", coded ? Integer.parseInt(refusal.group(1)) : -1, "message", coded ? refusal.group(2) : output));
    }
}
