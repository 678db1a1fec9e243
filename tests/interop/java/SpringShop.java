import com.alibaba.fastjson.*;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.*;
import org.apache.rocketmq.spring.annotation.*;
import org.apache.rocketmq.spring.core.*;
import org.springframework.boot.*;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Import;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;

/** An application on the Spring Boot starter, with the usual mistakes. Told what to do by one JSON object on each line. */
@SpringBootConfiguration
@EnableAutoConfiguration
@Import({SpringShop.Billing.class, SpringShop.Quotes.class, SpringShop.Ledger.class, SpringShop.Audit.class, SpringShop.Decisions.class})
public class SpringShop {
    static final Queue<String> billed = new ConcurrentLinkedQueue<>();

    @RocketMQMessageListener(topic = "Orders", selectorExpression = "paid", consumerGroup = "billing", enableMsgTrace = true)
    static class Billing implements RocketMQListener<String> {
        public void onMessage(String body) { billed.add(body); }
    }

    @RocketMQMessageListener(topic = "Quotes", consumerGroup = "quotes")
    static class Quotes implements RocketMQReplyListener<String, String> {
        public String onMessage(String body) { return "re: " + body; }
    }

    @RocketMQMessageListener(topic = "Ledger", consumerGroup = "ledger", consumeMode = ConsumeMode.ORDERLY)
    static class Ledger implements RocketMQListener<String> {
        public void onMessage(String body) { if (body.equals("bad")) throw new IllegalArgumentException(body); }
    }

    @RocketMQMessageListener(topic = "Ordres", consumerGroup = "audit")
    static class Audit implements RocketMQListener<String> {
        public void onMessage(String body) {}
    }

    @RocketMQTransactionListener
    static class Decisions implements RocketMQLocalTransactionListener {
        public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object argument) { return RocketMQLocalTransactionState.COMMIT; }
        public RocketMQLocalTransactionState checkLocalTransaction(Message message) { return RocketMQLocalTransactionState.COMMIT; }
    }

    public static void main(String[] arguments) throws Exception {
        if (!System.getProperty("rocketmq.name-server").startsWith("127.0.0.1:")) throw new IllegalArgumentException("name server");
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        RocketMQTemplate template = SpringApplication.run(SpringShop.class).getBean(RocketMQTemplate.class);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            try {
                out.println(JSON.toJSONString(obey(template, JSON.parseObject(line))));
            } catch (Exception error) {
                out.println(JSON.toJSONString(Map.of("error", error.toString())));
            }
        }
        Runtime.getRuntime().halt(0);
    }

    static Object obey(RocketMQTemplate template, JSONObject o) {
        String to = o.getString("to"), body = Objects.requireNonNullElse(o.getString("body"), "");
        Message<String> message = MessageBuilder.withPayload(body).setHeader("KEYS", body).build();
        return switch (o.getString("command")) {
            case "send" -> template.syncSend(to, message, 30_000).getSendStatus();
            case "batch" -> template.syncSend(to, List.of(message, message), 30_000).getSendStatus();
            case "orderly" -> template.syncSendOrderly(to, message, "key", 30_000).getSendStatus();
            case "timer" -> template.syncSendDelayTimeSeconds(to, message, o.getLongValue("seconds")).getSendStatus();
            case "transaction" -> template.sendMessageInTransaction(to, message, null).getSendStatus();
            case "blocking request" -> template.<String>sendAndReceive(to, body, String.class, o.getLongValue("timeout"));
            case "request" -> {
                CompletableFuture<String> reply = new CompletableFuture<>();
                template.sendAndReceive(to, message, new RocketMQLocalRequestCallback<String>() {
                    public void onSuccess(String answer) { reply.complete(answer); }
                    public void onException(Throwable error) { reply.completeExceptionally(error); }
                }, "key", o.getLongValue("timeout"));
                yield reply.join();
            }
            case "receive" -> template.receive(String.class, 100);
            case "billed" -> billed.stream().sorted().toList();
            default -> throw new IllegalArgumentException(o.getString("command"));
        };
    }
}
